//! The log loss without smoothing, where each member's logs are the centre's plus its shift.
//!
//! Entropies are sums of positive terms, so those of confident rows keep their digits.

use super::quads::*;
use super::set::{DOWN, ShiftedSet, UP};
use super::terms::{Pairs, Terms};
use crate::simd::math::ln_normal;
use crate::simd::*;

/// The offset is the divergence to the centre, and the base that from the centre.
#[simd]
pub fn fill_pairs<S: Simd>(simd: S, set: &ShiftedSet, pairs: &mut Pairs<S>) {
    pairs.logarithmic = false;
    let zero = all(simd, 0.0);
    for quad in 0..set.quads {
        let (mass, top) = (set.masses.quad(simd, quad), is_class(simd, quad, set.top));
        let room = all(simd, LARGEST_EXPONENT) - set.log_masses(simd, quad);
        let [down, up] = &set.sides;
        let log_scales =
            [ln_normal(down.scales.quad(simd, quad)), ln_normal(up.scales.quad(simd, quad))];
        for side in [DOWN, UP] {
            let members = &set.sides[side];
            let (shift, scale) = (members.shifts.quad(simd, quad), members.scales.quad(simd, quad));
            // −ln scale, with the digits that it lost beside 1.
            let log_sum = (scale - 1.0) + members.steps.quad(simd, quad) - log_scales[side];
            let applied = shift.min(room);
            let slope = shift * top.select(all(simd, -set.top_mass), mass);
            let own = top.select(zero, shift);
            let terms = Terms {
                offset: applied * members.minors.quad(simd, quad) - log_sum,
                base: log_sum + (shift - applied) - shift * mass,
                slope,
                bend: zero,
                own,
                top_slope: slope - own * set.shares.quad(simd, quad),
            };
            pairs.put(set, side, quad, terms);
        }
    }
}

/// The mean depth of the classes below the top one, and the share of those below the second.
#[simd]
fn below_second<S: Simd>(simd: S, set: &ShiftedSet) -> (f64, f64) {
    let (zero, one) = (all(simd, 0.0), all(simd, 1.0));
    let (mut depth, mut lower, mut seconds) = (zero, zero, zero);
    for quad in 0..set.quads {
        let share = set.shares.quad(simd, quad);
        let second = share.simd_eq(set.largest_share);
        depth = share.mul_add(set.depths.quad(simd, quad), depth);
        lower += second.select(zero, share);
        seconds += second.select(one, zero);
    }
    let ties = (seconds.reduce_sum() - 1.0).max(0.0);
    (depth.reduce_sum(), lower.reduce_sum() + ties * set.largest_share)
}

pub fn centre_entropy<S: Simd>(simd: S, set: &ShiftedSet) -> f64 {
    set.rest * (below_second(simd, set).0 + set.lead) - set.log_top
}

/// A member's entropy is that of the choice between its two parts, plus the mean within them.
#[simd]
pub fn fill_entropies<S: Simd>(simd: S, set: &ShiftedSet, entropies: &mut [PerClass; 2]) {
    let (mean_depth, thirds) = below_second(simd, set);
    let within_rest = mean_depth + (thirds / set.largest_share).ln_1p();
    for quad in 0..set.quads {
        let (share, top) = (set.shares.quad(simd, quad), is_class(simd, quad, set.top));
        // The major part: the top class, and `others` beside it.
        let others = (all(simd, set.largest_share) - share + thirds) * set.rest;
        let others = top.select(all(simd, 0.0), others);
        let (major, beyond_top) = (others + set.top_mass, ln_1p(others / set.top_mass));
        let depth = (all(simd, mean_depth) - share * set.depths.quad(simd, quad)) * set.rest;
        let within_major = beyond_top + others.mul_add(set.lead, depth) / major;
        let log_odds = set.log_masses(simd, quad) - (beyond_top + set.log_top);
        for side in [DOWN, UP] {
            let members = &set.sides[side];
            let (minor, major) =
                (members.minors.quad(simd, quad), members.scales.quad(simd, quad) * major);
            let (small, large) = (minor.min(major), minor.max(major));
            let apart = (log_odds + members.shifts.quad(simd, quad)).abs().min(LARGEST_EXPONENT);
            let within = top.select(minor * within_rest, major * within_major);
            entropies[side].put(quad, small.mul_add(apart, ln_1p(small / large)) + within);
        }
    }
}
