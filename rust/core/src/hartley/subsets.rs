//! The exact and the sampled sum, for a set whose lower probability has a closed form.

use super::{Estimate, HartleyMethod, Orders};
use crate::lanes::Shape;
use crate::runtime::{Outcome, Watch};
use crate::simd::*;

/// The subsets of this many classes are tabled, and joined to each subset of the others.
const LOW_CLASSES: usize = 6;

/// A set's lower probability, with an instance in each lane.
pub trait LowerProbability<V: Vector> {
    /// What must be known of a subset of the classes.
    type Part: Copy;

    fn empty(&self) -> Self::Part;

    fn class(&self, class: usize) -> Self::Part;

    /// The union of two disjoint subsets.
    fn join(&self, a: Self::Part, b: Self::Part) -> Self::Part;

    /// How far the lower probability of `inside` lies below the centre's probability of it.
    fn shortfall(&self, inside: Self::Part, outside: Self::Part) -> V;
}

pub struct SubsetSum<V: Vector, Part> {
    shape: Shape<V>,
    method: HartleyMethod,
    weights: Vec<V::Element>,
    parts: Vec<Part>,
    orders: Orders,
}

impl<V: Vector, Part: Copy> SubsetSum<V, Part> {
    pub fn new(
        simd: V::Simd,
        classes: usize,
        method: HartleyMethod,
        watch: &Watch,
    ) -> Outcome<Self> {
        Ok(Self {
            shape: Shape::new(simd, 1, classes, false),
            method,
            weights: method.weights::<V>(classes, watch)?,
            parts: Vec::new(),
            orders: Orders::default(),
        })
    }

    /// The value and its standard error in each lane.
    #[simd]
    pub fn evaluate<L: LowerProbability<V, Part = Part>>(
        &mut self,
        simd: V::Simd,
        lower: &L,
        watch: &Watch,
    ) -> Outcome<[[f64; MAX_LANES]; 2]> {
        match self.method {
            HartleyMethod::Exact => Ok([self.exact(simd, lower, watch)?, [0.0; MAX_LANES]]),
            HartleyMethod::Sampled { orders, seed } => {
                self.orders.restart(self.shape.classes, seed);
                let mut estimate = Estimate::default();
                for _ in 0..orders {
                    estimate.add(self.along_an_order(simd, lower).lanes());
                    watch.tick(4 * self.shape.classes)?;
                }
                Ok(estimate.with_error())
            }
        }
    }

    /// Each subset without the last class is taken together with its complement.
    #[inline(always)]
    fn exact<L: LowerProbability<V, Part = Part>>(
        &mut self,
        simd: V::Simd,
        lower: &L,
        watch: &Watch,
    ) -> Outcome<[f64; MAX_LANES]> {
        let Self { shape, weights, parts, .. } = self;
        let (classes, low) = (shape.classes, LOW_CLASSES.min(shape.classes - 1));
        parts.clear();
        parts.push(lower.empty());
        for subset in 1..1usize << low {
            let first = lower.class(subset.trailing_zeros() as usize);
            parts.push(lower.join(parts[subset & (subset - 1)], first));
        }
        let mut totals = [0.0; MAX_LANES];
        for high in 0..1usize << (classes - 1 - low) {
            let (mut held, mut left) = (lower.empty(), lower.empty());
            for class in low..classes {
                let side = if high >> (class - low) & 1 == 1 { &mut held } else { &mut left };
                *side = lower.join(*side, lower.class(class));
            }
            let (mut own, mut opposite) = (shape.all(0.0), shape.all(0.0));
            for (subset, (&part, &rest)) in parts.iter().zip(parts.iter().rev()).enumerate() {
                let (inside, outside) = (lower.join(part, held), lower.join(rest, left));
                let size = (high.count_ones() + subset.count_ones()) as usize;
                let weight = V::splat(simd, weights[size]);
                own = lower.shortfall(inside, outside).mul_add(weight, own);
                let weight = V::splat(simd, weights[classes - size]);
                opposite = lower.shortfall(outside, inside).mul_add(weight, opposite);
            }
            for lane in 0..V::LEN {
                totals[lane] += own.lane(lane) + opposite.lane(lane);
            }
            watch.tick(4 * parts.len())?;
        }
        Ok(totals)
    }

    /// The mean of two estimates: from the next order's leading classes, and from the rest.
    #[inline(always)]
    fn along_an_order<L: LowerProbability<V, Part = Part>>(
        &mut self,
        simd: V::Simd,
        lower: &L,
    ) -> V {
        let Self { shape, weights, parts: rests, orders, .. } = self;
        let (classes, order) = (shape.classes, orders.draw());
        rests.resize(classes, lower.empty());
        let mut rest = lower.empty();
        for (slot, &class) in rests.iter_mut().zip(order).rev() {
            *slot = rest;
            rest = lower.join(rest, lower.class(class as usize));
        }
        let mut inside = lower.empty();
        let [own, opposite] = inlined!(shape.sums::<2>(classes - 1, 2, |sums, at| {
            inside = lower.join(inside, lower.class(order[at] as usize));
            let weight = V::splat(simd, weights[at + 1]);
            sums[0] = lower.shortfall(inside, rests[at]).mul_add(weight, sums[0]);
            let weight = V::splat(simd, weights[classes - 1 - at]);
            sums[1] = lower.shortfall(rests[at], inside).mul_add(weight, sums[1]);
        }));
        ((own + opposite) * shape.all(0.5)).max(shape.all(0.0))
    }
}
