//! The largest divergence between two members, without the table of all pairs.
//!
//! For a truth i of any class but the top one, and any prediction j,
//!
//! D(i, j) = offset_i + base_j + step_i · (slope_j + bend(share_i, j) − own_j if of one class).
//!
//! The largest over j is convex in the step and in the share. So its values at the four corners of
//! a box bound every truth inside, and nearly all truths are dropped unseen.

use super::quads::*;
use super::set::{DOWN, Member, ShiftedSet, UP};
use crate::runtime::{Outcome, Watch};
use crate::simd::math::ln;
use crate::simd::*;

/// A truth is dropped if it cannot beat the best by more than this, relatively.
const ROUNDING: f64 = 1e-13;

/// The terms of the members that shift one way. A loss fills them in.
pub struct Terms {
    pub offsets: PerClass,
    pub bases: PerClass,
    pub slopes: PerClass,
    pub bends: PerClass,
    pub owns: PerClass,
    /// The whole bracket, for the truths of the top class.
    pub top_slopes: PerClass,
}

#[derive(Clone, Copy)]
struct Truth {
    member: Member,
    step: f64,
    share: f64,
    /// No prediction is farther from it than this.
    bound: f64,
}

pub struct Pairs {
    pub sides: [Terms; 2],
    /// The bend is share · `bends`, or if set, −kept · ln(share · `bends` + floor).
    pub logarithmic: bool,
    truths: Vec<Truth>,
    best: (f64, Member),
}

impl Pairs {
    pub fn new(classes: usize) -> Self {
        let row = || PerClass::new(classes);
        let terms = || Terms {
            offsets: row(),
            bases: row(),
            slopes: row(),
            bends: row(),
            owns: row(),
            top_slopes: row(),
        };
        let best = (0.0, Member { side: DOWN, class: 0 });
        Self { sides: [terms(), terms()], logarithmic: false, truths: Vec::new(), best }
    }

    /// The largest divergence, and its truth.
    #[simd]
    pub fn largest<S: Simd>(
        &mut self,
        simd: S,
        set: &ShiftedSet,
        watch: &Watch,
    ) -> Outcome<(f64, Member)> {
        for terms in &mut self.sides {
            terms.bases[set.classes..].fill(f64::NEG_INFINITY);
        }
        self.best = (0.0, Member { side: DOWN, class: set.top });
        for side in [DOWN, UP] {
            self.try_truth(simd, set, Member { side, class: set.top });
            self.try_own_classes(simd, set, side);
        }
        let mut truths = std::mem::take(&mut self.truths);
        for side in [UP, DOWN] {
            truths.clear();
            for class in (0..set.classes).filter(|&class| class != set.top) {
                let member = Member { side, class };
                truths.push(Truth {
                    member,
                    step: set.step(member),
                    share: set.shares[class],
                    bound: 0.0,
                });
            }
            self.search(simd, set, &mut truths, 0, watch)?;
        }
        self.truths = truths;
        Ok(self.best)
    }

    /// The prediction that is farthest from `truth`.
    #[simd]
    pub fn farthest_from<S: Simd>(&self, simd: S, set: &ShiftedSet, truth: Member) -> Member {
        let mut highest = [Highest::new(simd), Highest::new(simd)];
        for quad in 0..set.quads {
            for side in [DOWN, UP] {
                highest[side].see(simd, quad, self.exactly(simd, set, truth, side, quad));
            }
        }
        let found = [highest[DOWN].found(), highest[UP].found()];
        let side = usize::from(found[UP].0 > found[DOWN].0);
        Member { side, class: found[side].1 }
    }

    /// The bracket for predictions of another class than the truth's.
    #[inline(always)]
    fn slopes<S: Simd>(
        &self,
        set: &ShiftedSet,
        share: Wide<S>,
        side: usize,
        quad: usize,
    ) -> Wide<S> {
        let (simd, terms) = (share.token(), &self.sides[side]);
        let (slopes, bends) = (terms.slopes.quad(simd, quad), terms.bends.quad(simd, quad));
        match self.logarithmic {
            true => ln(share.mul_add(bends, set.floor)).mul_add(-set.kept, slopes),
            false => share.mul_add(bends, slopes),
        }
    }

    /// Four predictions' divergences from `truth`, less its offset.
    #[inline(always)]
    fn exactly<S: Simd>(
        &self,
        simd: S,
        set: &ShiftedSet,
        truth: Member,
        side: usize,
        quad: usize,
    ) -> Wide<S> {
        let terms = &self.sides[side];
        let slopes = if truth.class == set.top {
            terms.top_slopes.quad(simd, quad)
        } else {
            let own = is_class(simd, quad, truth.class)
                .select(terms.owns.quad(simd, quad), all(simd, 0.0));
            self.slopes(set, all(simd, set.shares[truth.class]), side, quad) - own
        };
        slopes.mul_add(set.step(truth), terms.bases.quad(simd, quad))
    }

    #[inline(always)]
    fn try_truth<S: Simd>(&mut self, simd: S, set: &ShiftedSet, truth: Member) {
        let mut most = all(simd, f64::NEG_INFINITY);
        for quad in 0..set.quads {
            let down = self.exactly(simd, set, truth, DOWN, quad);
            most = most.max(down.max(self.exactly(simd, set, truth, UP, quad)));
        }
        self.keep(most.reduce_max() + self.offset(truth), truth);
    }

    /// Each truth of `side` against its class's other member: the pairs that no box bounds.
    #[inline(always)]
    fn try_own_classes<S: Simd>(&mut self, simd: S, set: &ShiftedSet, side: usize) {
        let (mut highest, other) = (Highest::new(simd), &self.sides[1 - side]);
        for quad in 0..set.quads {
            let slopes = self.slopes(set, set.shares.quad(simd, quad), 1 - side, quad)
                - other.owns.quad(simd, quad);
            let fixed = self.sides[side].offsets.quad(simd, quad) + other.bases.quad(simd, quad);
            let value = slopes.mul_add(set.sides[side].steps.quad(simd, quad), fixed);
            highest.see(simd, quad, is_class(simd, quad, set.top).select(all(simd, 0.0), value));
        }
        let (value, class) = highest.found();
        self.keep(value, Member { side, class });
    }

    #[inline(always)]
    fn offset(&self, truth: Member) -> f64 {
        self.sides[truth.side].offsets[truth.class]
    }

    #[inline(always)]
    fn keep(&mut self, value: f64, truth: Member) {
        if value > self.best.0 {
            self.best = (value, truth);
        }
    }

    /// Tries the most promising of some truths of one side, and halves those that remain in doubt.
    #[simd]
    fn search<S: Simd>(
        &mut self,
        simd: S,
        set: &ShiftedSet,
        truths: &mut [Truth],
        depth: usize,
        watch: &Watch,
    ) -> Outcome {
        watch.tick(4 * set.classes)?;
        if truths.len() <= 4 {
            for truth in truths {
                self.try_truth(simd, set, truth.member);
            }
            return Ok(());
        }
        let promising = self.bound(simd, set, truths);
        if !self.is_in_doubt(&truths[promising]) {
            return Ok(());
        }
        self.try_truth(simd, set, truths[promising].member);
        let mut count = 0;
        for position in (0..truths.len()).filter(|&position| position != promising) {
            if self.is_in_doubt(&truths[position]) {
                truths[count] = truths[position];
                count += 1;
            }
        }
        if count <= truths.len() / 2 {
            return self.search(simd, set, &mut truths[..count], depth, watch);
        }
        let key = |truth: &Truth| if depth.is_multiple_of(2) { truth.step } else { truth.share };
        truths[..count].select_nth_unstable_by(count / 2, |a, b| key(a).total_cmp(&key(b)));
        let (low, high) = truths[..count].split_at_mut(count / 2);
        self.search(simd, set, high, depth + 1, watch)?;
        self.search(simd, set, low, depth + 1, watch)
    }

    #[inline(always)]
    fn is_in_doubt(&self, truth: &Truth) -> bool {
        truth.bound - self.best.0 > ROUNDING * (self.best.0 + self.offset(truth.member).abs())
    }

    /// Sets the truths' bounds, and gives the position of the highest.
    #[inline(always)]
    fn bound<S: Simd>(&self, simd: S, set: &ShiftedSet, truths: &mut [Truth]) -> usize {
        let (mut steps, mut shares) = ([truths[0].step; 2], [truths[0].share; 2]);
        for truth in &*truths {
            steps = [steps[0].min(truth.step), steps[1].max(truth.step)];
            shares = [shares[0].min(truth.share), shares[1].max(truth.share)];
        }
        if self.logarithmic && truths[0].member.side == DOWN {
            // Here a negative step makes the bend concave, but it rises with the share.
            shares[0] = shares[1];
        }
        let mut corners = [[all(simd, f64::NEG_INFINITY); 2]; 2];
        for side in [DOWN, UP] {
            for quad in 0..set.quads {
                let bases = self.sides[side].bases.quad(simd, quad);
                for n in 0..2 {
                    let slopes = self.slopes(set, all(simd, shares[n]), side, quad);
                    for m in 0..2 {
                        corners[n][m] = corners[n][m].max(slopes.mul_add(steps[m], bases));
                    }
                }
            }
        }
        let [[a, b], [c, d]] = corners;
        let (a, b, c, d) = (a.reduce_max(), b.reduce_max(), c.reduce_max(), d.reduce_max());
        let per_width =
            |[low, high]: [f64; 2]| if high - low > 1e-300 { 1.0 / (high - low) } else { 0.0 };
        let (per_step, per_share) = (per_width(steps), per_width(shares));
        let mut promising = (0, f64::NEG_INFINITY);
        for (position, truth) in truths.iter_mut().enumerate() {
            let (x, y) =
                ((truth.step - steps[0]) * per_step, (truth.share - shares[0]) * per_share);
            let (low, high) = (a + x * (b - a), c + x * (d - c));
            truth.bound = self.offset(truth.member) + low + y * (high - low);
            if truth.bound > promising.1 {
                promising = (position, truth.bound);
            }
        }
        promising.0
    }
}
