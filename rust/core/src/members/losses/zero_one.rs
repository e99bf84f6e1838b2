//! The zero-one loss: H = 1 − max θ, and D is the regret of the prediction's top class.
//!
//! The lanes settle instances whose members each have one clear top class. Near ties and mixtures
//! go to the code for costs, in float64.

use super::costs::Actions;
use super::{Case, Entropies, Farthest, LossKernels};
use crate::lanes::{largest, smallest};
use crate::members::tile::{Instance, Tile};
use crate::runtime::{Outcome, Watch};
use crate::simd::*;
use crate::solvers::{Optimum, TIE};

pub struct ZeroOne {
    exact: Actions,
}

impl ZeroOne {
    pub fn new() -> Self {
        Self { exact: Actions::new(None) }
    }
}

impl<V: Vector> LossKernels<V> for ZeroOne {
    #[simd]
    fn entropies(&mut self, tile: &Tile<V>, out: &mut Entropies<V>, watch: &Watch) -> Outcome {
        for (member, top) in out.complements.iter_mut().enumerate() {
            *top = tile.shape.fold_max(largest(tile.probabilities.row(member)));
            watch.tick(tile.shape.depth)?;
        }
        out.take_from_complements();
        Ok(())
    }

    #[simd]
    fn epistemic(
        &mut self,
        tile: &Tile<V>,
        entropies: &Entropies<V>,
        hull: bool,
        watch: &Watch,
    ) -> Outcome<(V, u64)> {
        let shape = &tile.shape;
        let (zero, one) = (shape.all(0.0), shape.all(1.0));
        let (relative, absolute) = (shape.all(32.0 * V::EPSILON), shape.all(2.0 * TIE));
        let vectors = tile.probabilities.vectors();
        // The largest regret among the members' top classes, and among all classes.
        let (mut value, mut worst, mut near_tops) = (zero, zero, zero);
        for d in 0..shape.depth {
            let (mut regret, mut near) = (zero, zero);
            for (member, &top) in entropies.complements.iter().enumerate() {
                let behind = top - vectors[member * shape.depth + d];
                regret = regret.max(behind);
                near += behind.simd_le(top.mul_add(relative, absolute)).select(one, zero);
            }
            value = value.max(near.simd_gt(zero).select(regret, zero));
            (worst, near_tops) = (worst.max(regret), near_tops + near);
            watch.tick(shape.members)?;
        }
        let (value, worst) = (shape.fold_max(value), shape.fold_max(worst));
        let mut open = shape.fold_sum(near_tops).simd_gt(shape.all(shape.members as f64));
        if hull {
            // If the members agree on their top class, so does every mixture.
            open |= value.simd_gt(zero) & worst.simd_gt(value);
        }
        Ok((value, open.to_bitmask()))
    }

    /// No mixture has a lower top than the highest of the classes' lower probabilities.
    #[simd]
    fn peaks_between_members(
        &mut self,
        tile: &Tile<V>,
        entropies: &Entropies<V>,
        watch: &Watch,
    ) -> Outcome<u64> {
        let shape = &tile.shape;
        let vectors = tile.probabilities.vectors();
        let mut floor = shape.all(0.0);
        for d in 0..shape.depth {
            let mut lower = vectors[d];
            for member in 1..shape.members {
                lower = lower.min(vectors[member * shape.depth + d]);
            }
            floor = floor.max(lower);
            watch.tick(shape.members)?;
        }
        Ok(shape.fold_max(floor).simd_lt(smallest(&entropies.complements)).to_bitmask())
    }

    fn farthest(
        &mut self,
        case: &mut Case<V::Simd>,
        hull: bool,
        watch: &Watch,
    ) -> Outcome<Farthest> {
        self.exact.farthest(case, hull, watch)
    }

    fn peak<'s>(
        &mut self,
        case: &'s mut Case<V::Simd>,
        start: usize,
        watch: &Watch,
    ) -> Outcome<Optimum<'s>> {
        self.exact.peak(case, start, watch)
    }

    fn action(
        &mut self,
        instance: &Instance<V::Simd>,
        weights: &[f64],
        watch: &Watch,
    ) -> Outcome<Option<usize>> {
        self.exact.action(instance, weights, watch)
    }
}
