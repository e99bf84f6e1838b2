//! The log loss with smoothing, where each member has logs of its own.
//!
//! But for two classes they depend on its `spread` alone, and smoothly so. Their sums are taken at
//! a few spreads and interpolated to rounding, so that a member still costs O(1).

use std::f64::consts::PI;

use super::pairs::Pairs;
use super::quads::*;
use super::set::{Member, ShiftedSet};
use crate::runtime::{Outcome, Watch};
use crate::simd::math::ln;
use crate::simd::*;

/// The spreads that one polynomial serves lie within this factor.
const WIDEST_RANGE: f64 = 7.0;

/// Sums of ln(kept · spread · share + floor) over the classes but the top one.
#[derive(Clone, Copy)]
struct Sums {
    by_share: f64,
    plain: f64,
}

#[simd]
fn sums_at<S: Simd>(simd: S, set: &ShiftedSet, spread: f64, watch: &Watch) -> Outcome<Sums> {
    let (mut by_share, mut plain) = (all(simd, 0.0), all(simd, 0.0));
    let of_floor = ln(all(simd, set.floor));
    for quad in 0..set.quads {
        let share = set.shares.quad(simd, quad);
        let log = ln(share.mul_add(set.kept * spread, set.floor));
        by_share = share.mul_add(log, by_share);
        plain += log - of_floor;
    }
    watch.tick(set.classes)?;
    let plain = plain.reduce_sum() + (set.classes - 1) as f64 * of_floor[0];
    Ok(Sums { by_share: by_share.reduce_sum(), plain })
}

/// The log of the top class's smoothed probability, from it and from that of the others.
fn log_of_top(set: &ShiftedSet, at_top: f64, others: f64) -> f64 {
    let others = set.kept * others + set.floor * (set.classes - 1) as f64;
    if others < 0.5 { (-others).ln_1p() } else { set.smooth(at_top).ln() }
}

pub fn centre_entropy<S: Simd>(simd: S, set: &ShiftedSet, watch: &Watch) -> Outcome<f64> {
    let (sums, top) =
        (sums_at(simd, set, set.rest, watch)?, log_of_top(set, set.top_mass, set.rest));
    Ok(-set.kept * set.rest * sums.by_share
        - set.floor * sums.plain
        - set.smooth(set.top_mass) * top)
}

#[derive(Default)]
pub struct SmoothedLog {
    by_spread: Vec<(f64, Member)>,
    /// Chebyshev's points in ln spread, each with its barycentric weight.
    nodes: Vec<(f64, f64, Sums)>,
}

impl SmoothedLog {
    pub fn fill<S: Simd>(
        &mut self,
        simd: S,
        set: &ShiftedSet,
        entropies: &mut [PerClass; 2],
        pairs: &mut Pairs,
        watch: &Watch,
    ) -> Outcome {
        pairs.logarithmic = true;
        // Smaller spreads vanish beside the floor.
        let least = (1e-17 * set.floor).max(f64::MIN_POSITIVE);
        self.by_spread.clear();
        self.by_spread.extend(set.members().map(|member| (set.spread(member).max(least), member)));
        self.by_spread.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut remaining = &self.by_spread[..];
        while let Some(&(low, _)) = remaining.first() {
            let group;
            (group, remaining) =
                remaining.split_at(remaining.partition_point(|m| m.0 <= WIDEST_RANGE * low));
            let half = 0.5 * (group[group.len() - 1].0 / low).ln();
            // The logs are analytic within π of the real line, which sets the rate of convergence.
            let degree = (35.0 / (3.0 / half).asinh()).ceil() as usize;
            self.nodes.clear();
            for node in (0..=degree).filter(|_| group.len() > degree) {
                let position = half * (1.0 - (PI * node as f64 / degree.max(1) as f64).cos());
                let weight = if node == 0 || node == degree { 0.5 } else { 1.0 };
                let sums = sums_at(simd, set, low * position.exp(), watch)?;
                self.nodes.push((position, if node % 2 == 0 { weight } else { -weight }, sums));
            }
            for &(spread, member) in group {
                let sums = match self.nodes.is_empty() {
                    true => sums_at(simd, set, spread, watch)?,
                    false => self.interpolate((spread / low).ln()),
                };
                entropies[member.side][member.class] = place(set, member, sums, pairs);
            }
        }
        Ok(())
    }

    fn interpolate(&self, position: f64) -> Sums {
        let first = self.nodes[0].2;
        let (mut by_share, mut plain, mut total) = (0.0, 0.0, 0.0);
        for &(node, weight, sums) in &self.nodes {
            if node == position {
                return sums;
            }
            let weight = weight / (position - node);
            by_share += weight * (sums.by_share - first.by_share);
            plain += weight * (sums.plain - first.plain);
            total += weight;
        }
        Sums { by_share: first.by_share + by_share / total, plain: first.plain + plain / total }
    }
}

/// Fills in one member's terms, and gives its entropy.
fn place(set: &ShiftedSet, member: Member, sums: Sums, pairs: &mut Pairs) -> f64 {
    let (class, kept) = (member.class, set.kept);
    let (spread, at_top, share) = (set.spread(member), set.at_top(member), set.shares[class]);
    let (minor, step) =
        if class == set.top { (0.0, 0.0) } else { (set.minor(member), set.step(member)) };
    let top = log_of_top(set, at_top, spread * (1.0 - share) + minor);
    let own_log = set.smooth(minor).ln();
    let own = own_log - set.smooth(spread * share).ln();
    // Its logs' products with the shares, the floor and the centre.
    let (by_share, by_floor) = (sums.by_share + share * own, set.floor * (sums.plain + own + top));
    let by_centre = set.top_mass * top + set.rest * by_share;
    let entropy = -kept * (at_top * top + spread * by_share + step * own_log) - by_floor;
    let terms = &mut pairs.sides[member.side];
    terms.offsets[class] = -entropy;
    terms.bases[class] = -kept * by_centre - by_floor;
    terms.slopes[class] = kept * by_centre;
    terms.bends[class] = kept * spread;
    terms.owns[class] = kept * own;
    terms.top_slopes[class] = kept * set.top_mass * (top - by_share);
    entropy
}
