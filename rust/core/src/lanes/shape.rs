//! What a tile's lanes hold, and sums over the classes for either choice.
//!
//! With few classes a lane is an instance and a row has a vector per class. With many, a tile is
//! one instance and the classes run across the lanes. A kernel serves both: it reduces along the
//! row, then folds the lanes, which does nothing in the first case.

use crate::simd::*;

#[derive(Clone, Copy)]
pub struct Shape<V: Vector> {
    pub simd: V::Simd,
    pub members: usize,
    pub classes: usize,
    /// Vectors in a member's row.
    pub depth: usize,
    pub across_classes: bool,
    /// 1 in the lanes of a row's last vector that hold a class, else 0. A mask would turn into
    /// masked stores, which are slow.
    live: V,
}

impl<V: Vector> Shape<V> {
    /// Every probability inherits the error of its row's total, so that is compensated more often.
    const SPAN_OF_A_TOTAL: usize = V::SPAN / 4;

    pub fn new(simd: V::Simd, members: usize, classes: usize, across_classes: bool) -> Self {
        let (depth, live) = match across_classes {
            true => (classes.div_ceil(V::LEN), (classes - 1) % V::LEN + 1),
            false => (classes, V::LEN),
        };
        let live = V::from_fn(simd, |lane| V::narrow(f64::from(lane < live)));
        Self { simd, members, classes, depth, across_classes, live }
    }

    /// How many instances a tile holds.
    pub fn instances(&self) -> usize {
        if self.across_classes { 1 } else { V::LEN }
    }

    #[inline(always)]
    pub fn all(&self, value: f64) -> V {
        V::all(self.simd, value)
    }

    /// The classes that a row's first vector holds, and how far on those of each next one are.
    #[inline(always)]
    pub fn positions(&self) -> (V, V) {
        match self.across_classes {
            true => (V::from_fn(self.simd, |lane| V::narrow(lane as f64)), self.all(V::LEN as f64)),
            false => (self.all(0.0), self.all(1.0)),
        }
    }

    /// Which vector of a row holds a class of the instance in `lane`, and in which lane.
    #[inline(always)]
    pub fn locate(&self, class: usize, lane: usize) -> (usize, usize) {
        if self.across_classes { (class / V::LEN, class % V::LEN) } else { (class, lane) }
    }

    /// Each instance's entry of `row` at its own class.
    #[inline(always)]
    pub fn entry(&self, row: &[V], classes: &[usize; MAX_LANES]) -> V {
        match self.across_classes {
            true => V::splat(self.simd, row[classes[0] / V::LEN][classes[0] % V::LEN]),
            false => V::diagonal(|lane| row[classes[lane]]),
        }
    }

    /// Sets one class of `row` for every instance.
    #[inline(always)]
    pub fn set(&self, row: &mut [V], class: usize, value: V) {
        match self.across_classes {
            true => row[class / V::LEN][class % V::LEN] = value[0],
            false => row[class] = value,
        }
    }

    /// Runs an inner loop as a function of its own, compiled once for each kind of row. Without
    /// the other kinds' branches, or any call, its sums stay in registers.
    #[inline(always)]
    pub fn leaf<R>(&self, mut body: impl FnMut(Self) -> R) -> R {
        match (self.across_classes, self.depth > V::SPAN) {
            (false, false) => self.compiled::<R, false, false>(&mut body),
            (false, true) => self.compiled::<R, false, true>(&mut body),
            (true, _) => self.compiled::<R, true, true>(&mut body),
        }
    }

    #[inline(never)]
    fn compiled<R, const ACROSS: bool, const LONG: bool>(
        &self,
        body: &mut impl FnMut(Self) -> R,
    ) -> R {
        #[simd]
        fn enter<V: Vector, R, const ACROSS: bool, const LONG: bool>(
            shape: &Shape<V>,
            body: &mut impl FnMut(Shape<V>) -> R,
        ) -> R {
            // These change nothing, but tell the compiler what the caller has checked.
            let depth = match (ACROSS, LONG) {
                (true, _) => shape.depth.max(1),
                (false, true) => shape.depth.max(V::SPAN + 1),
                (false, false) => shape.depth.clamp(1, V::SPAN),
            };
            body(Shape { across_classes: ACROSS, depth, ..*shape })
        }
        enter::<V, R, ACROSS, LONG>(self, body)
    }

    /// A row's last vector, with 0 in the lanes past the last class.
    #[inline(always)]
    pub fn trim(&self, last: V) -> V {
        if self.across_classes { last * self.live } else { last }
    }

    #[inline(always)]
    pub fn trim_row(&self, row: &mut [V]) {
        if self.across_classes {
            row[self.depth - 1] = self.trim(row[self.depth - 1]);
        }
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
        add: impl FnMut(&mut [V; N], usize),
    ) -> [V; N] {
        // The more classes, the larger the logs that multiply a sum's error.
        let span = if self.classes > 4096 { V::SPAN / 3 } else { V::SPAN };
        self.sums_in_spans(steps, used, span, add)
    }

    #[inline(always)]
    fn sums_in_spans<const N: usize>(
        &self,
        steps: usize,
        used: usize,
        span: usize,
        mut add: impl FnMut(&mut [V; N], usize),
    ) -> [V; N] {
        let zeros = [self.all(0.0); N];
        let mut totals = zeros;
        if steps <= V::SPAN && !self.across_classes {
            for step in 0..steps {
                add(&mut totals, step);
            }
            return totals;
        }
        let mut lost = zeros;
        let mut start = 0;
        while start < steps {
            let mut parts = lost;
            for step in start..steps.min(start + span) {
                add(&mut parts, step);
            }
            for n in 0..used {
                let total = totals[n] + parts[n];
                lost[n] = parts[n] - (total - totals[n]);
                totals[n] = total;
            }
            start += span;
        }
        totals
    }

    /// A sum along a row, not folded, where `term` gives that of one vector. Its terms for lanes
    /// past the last class are ignored.
    #[inline(always)]
    pub fn class_sum(&self, mut term: impl FnMut(usize) -> V) -> V {
        let steps = self.depth - usize::from(self.across_classes);
        let [total] =
            inlined!(
                self.sums_in_spans::<1>(steps, 1, Self::SPAN_OF_A_TOTAL, |sum, d| sum[0] +=
                    term(d))
            );
        if self.across_classes { total + self.trim(term(steps)) } else { total }
    }

    /// A row's sum, not folded, showing each vector to `inspect` on the way.
    #[inline(always)]
    pub fn row_sum(&self, row: &[V], mut inspect: impl FnMut(V)) -> V {
        // Adding four terms first shortens the chain of dependent steps.
        let (last, rest) = row.split_last().expect("a row is not empty");
        let (fours, others) = rest.as_chunks::<4>();
        let [mut total] = inlined!(self.sums_in_spans::<1>(
            fours.len(),
            1,
            Self::SPAN_OF_A_TOTAL,
            |sum, step| {
                let [a, b, c, d] = fours[step];
                for value in [a, b, c, d] {
                    inspect(value);
                }
                sum[0] += (a + b) + (c + d);
            }
        ));
        for &value in others {
            inspect(value);
            total += value;
        }
        inspect(*last);
        total + self.trim(*last)
    }
}

impl<V: Vector> ExtractToken for Shape<V> {
    type S = V::Simd;

    #[inline(always)]
    fn token(&self) -> V::Simd {
        self.simd
    }
}
