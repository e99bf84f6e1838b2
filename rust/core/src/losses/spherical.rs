//! The spherical loss: H = 1 − ‖θ‖ and D = ½ ‖θ‖ · ‖θ/‖θ‖ − q/‖q‖‖².

use super::brier::shorter_between_members;
use super::{Farthest, Loss, farthest_pair};
use crate::kernels::diameter::Diameter;
use crate::kernels::members::squared_norms;
use crate::runtime::{Outcome, Watch};
use crate::simd::*;
use crate::solvers::{Optimum, Solvers};
use crate::tile::{Instance, Rows, Shape, Tile};

pub struct Spherical<V> {
    /// Of the tile that `entropies` saw last; 1 − H would lose a small norm's digits.
    norms: Vec<V>,
    directions: Option<Rows<V>>,
    diameter: Diameter<V>,
    scratch: Vec<V>,
}

impl<V: Vector> Spherical<V> {
    pub fn new(shape: &Shape<V>) -> Self {
        let norms = vec![shape.all(0.0); shape.members];
        Self { norms, directions: None, diameter: Diameter::new(), scratch: Vec::new() }
    }
}

impl<V: Vector> Loss<V> for Spherical<V> {
    #[simd]
    fn entropies(&mut self, tile: &Tile<V>, out: &mut [V], watch: &Watch) -> Outcome {
        squared_norms(&tile.shape, &tile.probabilities, out, watch)?;
        for (entropy, norm) in out.iter_mut().zip(&mut self.norms) {
            *norm = entropy.sqrt();
            *entropy = tile.shape.all(1.0) - *norm;
        }
        Ok(())
    }

    #[simd]
    fn epistemic(&mut self, tile: &Tile<V>, _: &[V], _: bool, watch: &Watch) -> Outcome<(V, u64)> {
        let shape = &tile.shape;
        let directions =
            Rows::kept(&mut self.directions, shape.simd, (shape.members, shape.depth), watch)?;
        for (member, &norm) in self.norms.iter().enumerate() {
            let inverse = shape.all(1.0) / norm;
            for (unit, &p) in
                directions.row_mut(member).iter_mut().zip(tile.probabilities.row(member))
            {
                *unit = p * inverse;
            }
            watch.tick(shape.depth)?;
        }
        Ok((self.diameter.of(shape, directions, Some(&self.norms), watch)? * shape.all(0.5), 0))
    }

    fn peaks_between_members(
        &mut self,
        tile: &Tile<V>,
        entropies: &[V],
        watch: &Watch,
    ) -> Outcome<u64> {
        shorter_between_members(tile, entropies, &mut self.scratch, watch)
    }

    fn farthest(
        &mut self,
        instance: &Instance<V::Simd>,
        _: bool,
        _: &mut Solvers<V::Simd>,
        watch: &Watch,
    ) -> Outcome<Farthest> {
        let members = instance.matrix();
        let norm = |row: &[f64]| row.iter().map(|p| p * p).sum::<f64>().sqrt();
        farthest_pair(instance, watch, |truth, prediction| {
            let (truth, prediction) = (members.row(truth), members.row(prediction));
            let (own, other) = (norm(truth), norm(prediction));
            let apart = truth.iter().zip(prediction).map(|(a, b)| (a / own - b / other).powi(2));
            0.5 * own * apart.sum::<f64>()
        })
    }

    fn peak<'s>(
        &mut self,
        instance: &Instance<V::Simd>,
        _: usize,
        solvers: &'s mut Solvers<V::Simd>,
        watch: &Watch,
    ) -> Outcome<Optimum<'s>> {
        let point = solvers.least_norm.solve(instance, watch)?;
        let norm = point.squared_norm.sqrt();
        Ok(Optimum::new(1.0 - norm, point.slack / norm, point.weights))
    }
}
