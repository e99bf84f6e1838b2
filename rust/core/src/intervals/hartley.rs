//! Generalized Hartley, from the lower probability max(lower(B), 1 − upper(not B)).

use super::set::Set;
use crate::hartley::{HartleyMethod, LowerProbability, SubsetSum};
use crate::runtime::{Outcome, Watch, filled};
use crate::simd::*;

/// An instance to a lane.
struct Widths<V> {
    by_class: Vec<V>,
    /// How far the centre lies along each interval.
    share: V,
}

impl<V: Vector> LowerProbability<V> for Widths<V> {
    /// The sum of a subset's widths.
    type Part = V;

    #[inline(always)]
    fn empty(&self) -> V {
        self.share.like(0.0)
    }

    #[inline(always)]
    fn class(&self, class: usize) -> V {
        self.by_class[class]
    }

    #[inline(always)]
    fn join(&self, a: V, b: V) -> V {
        a + b
    }

    /// The subset can give up what the centre has above its lower bounds, if the rest has room.
    #[inline(always)]
    fn shortfall(&self, inside: V, outside: V) -> V {
        (inside * self.share).min(outside * (self.share.like(1.0) - self.share))
    }
}

pub struct Hartley<V: Vector> {
    widths: Widths<V>,
    sum: SubsetSum<V, V>,
}

impl<V: Vector> Hartley<V> {
    pub fn new(
        simd: V::Simd,
        classes: usize,
        method: HartleyMethod,
        watch: &Watch,
    ) -> Outcome<Self> {
        let zero = V::all(simd, 0.0);
        Ok(Self {
            widths: Widths { by_class: filled(zero, classes, watch)?, share: zero },
            sum: SubsetSum::new(simd, classes, method, watch)?,
        })
    }

    pub fn collect(&mut self, set: &Set, lane: usize) {
        self.widths.share[lane] = V::narrow(set.share());
        for (class, widths) in self.widths.by_class.iter_mut().enumerate() {
            widths[lane] = V::narrow(set.width(class));
        }
    }

    /// The value and its standard error in each lane.
    pub fn evaluate(&mut self, simd: V::Simd, watch: &Watch) -> Outcome<[[f64; MAX_LANES]; 2]> {
        self.sum.evaluate(simd, &self.widths, watch)
    }
}
