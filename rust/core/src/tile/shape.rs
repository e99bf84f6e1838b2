//! What a tile's lanes hold, and sums over the classes for either choice.
//!
//! With few classes a lane is an instance and a row has a vector per class. With many, a tile is
//! one instance and the classes run across the lanes. A kernel serves both: it reduces along the
//! row, then folds the lanes, which does nothing in the first case.

use crate::simd::*;

/// With more classes than this, a tile of several instances would outgrow the nearest cache.
const MOST_CLASSES_IN_DEPTH: usize = 40;

#[derive(Clone, Copy)]
pub struct Shape<V: Vector> {
    pub simd: V::Simd,
    pub members: usize,
    pub classes: usize,
    /// Vectors in a member's row.
    pub depth: usize,
    pub across_classes: bool,
    /// The lanes of a row's last vector that hold a class.
    live: V::Mask,
}

impl<V: Vector> Shape<V> {
    pub fn new(simd: V::Simd, members: usize, classes: usize, across_classes: bool) -> Self {
        let (depth, live) = match across_classes {
            true => (classes.div_ceil(V::LEN), (classes - 1) % V::LEN + 1),
            false => (classes, V::LEN),
        };
        let live = V::Mask::from_bitmask(simd, (1 << live) - 1);
        Self { simd, members, classes, depth, across_classes, live }
    }

    /// The faster layout. It never depends on the batch, so neither do a row's bits.
    pub fn fastest(simd: V::Simd, members: usize, classes: usize) -> Self {
        Self::new(simd, members, classes, classes > MOST_CLASSES_IN_DEPTH)
    }

    /// How many instances a tile holds.
    pub fn instances(&self) -> usize {
        if self.across_classes { 1 } else { V::LEN }
    }

    #[inline(always)]
    pub fn all(&self, value: f64) -> V {
        V::all(self.simd, value)
    }

    /// A row's last vector, with 0 in the lanes past the last class.
    #[inline(always)]
    pub fn trim(&self, last: V) -> V {
        self.live.select(last, self.all(0.0))
    }

    #[inline(always)]
    pub fn fold_sum(&self, v: V) -> V {
        if self.across_classes { V::splat(self.simd, v.reduce_sum()) } else { v }
    }

    #[inline(always)]
    pub fn fold_max(&self, v: V) -> V {
        if self.across_classes { V::splat(self.simd, v.reduce_max()) } else { v }
    }

    /// Whether any class of the instance is in `mask`.
    #[inline(always)]
    pub fn fold_any(&self, mask: V::Mask) -> V::Mask {
        if self.across_classes { V::Mask::splat(self.simd, mask.any_true()) } else { mask }
    }

    /// The first `used` of `N` running sums, to which `add` adds the terms of each step. They are
    /// not folded. Long sums are compensated, so their error does not grow with the classes.
    #[inline(always)]
    pub fn sums<const N: usize>(
        &self,
        steps: usize,
        used: usize,
        mut add: impl FnMut(&mut [V; N], usize),
    ) -> [V; N] {
        let zeros = [self.all(0.0); N];
        let mut totals = zeros;
        if steps <= V::SPAN {
            for step in 0..steps {
                add(&mut totals, step);
            }
            return totals;
        }
        let mut lost = zeros;
        let mut start = 0;
        while start < steps {
            let mut parts = lost;
            for step in start..steps.min(start + V::SPAN) {
                add(&mut parts, step);
            }
            for n in 0..used {
                let total = totals[n] + parts[n];
                lost[n] = parts[n] - (total - totals[n]);
                totals[n] = total;
            }
            start += V::SPAN;
        }
        totals
    }

    /// Each instance's `N` sums over the classes, where `terms` gives those of one vector of a
    /// row. Its terms for lanes past the last class are ignored.
    #[inline(always)]
    pub fn class_sums<const N: usize>(&self, mut terms: impl FnMut(usize) -> [V; N]) -> [V; N] {
        let last = self.depth - 1;
        let mut totals = self.sums::<N>(
            last,
            N,
            #[inline(always)]
            |sums, step| {
                let terms = terms(step);
                for n in 0..N {
                    sums[n] += terms[n];
                }
            },
        );
        let terms = terms(last);
        for n in 0..N {
            totals[n] = self.fold_sum(totals[n] + self.trim(terms[n]));
        }
        totals
    }
}

impl<V: Vector> ExtractToken for Shape<V> {
    type S = V::Simd;

    #[inline(always)]
    fn token(&self) -> V::Simd {
        self.simd
    }
}
