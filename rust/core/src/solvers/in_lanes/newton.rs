//! The highest Shannon entropy and the least norm in the hull, by Newton's method.
//!
//! At a mixture q each member has a gain: its cross-entropy against q, or −θ · q. The mixture's
//! mean gain is its value, and no mixture's value is above the largest gain.

use super::Certified;
use super::model::Model;
use crate::input::NumberType;
use crate::lanes::sums::{Product, against, mix, squared_norms, table};
use crate::lanes::{Leader, Panel, Shape, block, in_blocks, largest, pick};
use crate::runtime::{Outcome, Watch};
use crate::simd::math::ln_normal;
use crate::simd::*;
use crate::solvers::max_entropy::FLOOR;

const MOST_STEPS: usize = 16;
/// Up to this many members all take part in every step.
const FEW_MEMBERS: usize = 12;

pub struct Newton<V: Vector> {
    /// By member.
    weights: Vec<V>,
    gains: Vec<V>,
    /// By class: the mixture, and scratch.
    q: Vec<V>,
    row: Vec<V>,
    /// The members that take part in a step, and their differences from q, scaled by its curvature.
    chosen: Vec<V>,
    differences: Panel<V>,
    model: Model<V>,
}

impl<V: Vector> Newton<V> {
    pub fn new(simd: V::Simd) -> Self {
        let (weights, gains, q, row, chosen) = Default::default();
        Self {
            weights,
            gains,
            q,
            row,
            chosen,
            differences: Panel::empty(),
            model: Model::new(simd),
        }
    }

    /// Starts halfway from the member of highest entropy to the mean, where no log is extreme.
    #[simd]
    pub fn highest_entropy(
        &mut self,
        shape: &Shape<V>,
        members: &Panel<V>,
        entropies: &[V],
        open: V::Mask,
        watch: &Watch,
    ) -> Outcome<Certified<V>> {
        self.start(shape, Leader::of(entropies).at, 0.5);
        self.climb(shape, members, true, open, watch)
    }

    /// The least squared norm.
    #[simd]
    pub fn least_norm(
        &mut self,
        shape: &Shape<V>,
        members: &Panel<V>,
        watch: &Watch,
    ) -> Outcome<Certified<V>> {
        self.gains.resize(shape.members, shape.all(0.0));
        squared_norms(shape, members, &mut self.gains, watch)?;
        for gain in &mut self.gains {
            *gain = -*gain;
        }
        self.start(shape, Leader::of(&self.gains).at, 0.0);
        let peak = self.climb(shape, members, false, V::Mask::splat(shape.simd, true), watch)?;
        Ok(Certified { value: -peak.value, ..peak })
    }

    #[inline(always)]
    fn start(&mut self, shape: &Shape<V>, member: V, spread: f64) {
        let (zero, share) = (shape.all(0.0), shape.all(spread / shape.members as f64));
        self.q.resize(shape.depth, zero);
        self.row.resize(shape.depth, zero);
        self.gains.resize(shape.members, zero);
        self.weights.resize(shape.members, zero);
        let mut position = zero;
        for weight in &mut self.weights {
            *weight = share + position.simd_eq(member).select(shape.all(1.0 - spread), zero);
            position += shape.all(1.0);
        }
    }

    #[simd]
    fn climb(
        &mut self,
        shape: &Shape<V>,
        members: &Panel<V>,
        shannon: bool,
        mut active: V::Mask,
        watch: &Watch,
    ) -> Outcome<Certified<V>> {
        let (absolute, relative) = match (V::TYPE, shannon) {
            (NumberType::F32, true) => (1e-10, 2e-6),
            (NumberType::F32, false) => (0.0, 1e-6),
            (_, true) => (1e-10, 0.0),
            (_, false) => (0.0, 1e-11),
        };
        let mut peak =
            Certified { value: shape.all(0.0), closed: V::Mask::splat(shape.simd, false) };
        let (mut last_value, mut last_gap) = (shape.all(f64::NEG_INFINITY), shape.all(0.0));
        for step in 0..MOST_STEPS {
            let value = self.evaluate(shape, members, shannon, watch)?;
            let gap = largest(&self.gains) - value;
            let goal = value.abs().mul_add(shape.all(relative), shape.all(absolute));
            // The first step is always taken: a gap that is small beside a norm near 1 is not
            // small beside its entropy.
            if step > 0 {
                let closed = active & gap.simd_le(goal);
                peak = Certified {
                    value: closed.select(value, peak.value),
                    closed: peak.closed | closed,
                };
                active &= !closed & (value.simd_gt(last_value) | gap.simd_lt(last_gap));
                (last_value, last_gap) = (value, gap);
            }
            if !active.any_true() {
                break;
            }
            self.choose(shape, value, step, active);
            self.measure_curvature(shape, members, shannon, watch)?;
            self.model.maximise(shape, goal * shape.all(0.125), active, watch)?;
            self.take_step(shape);
        }
        Ok(peak)
    }

    /// Finds the mixture and the gains, and gives its value.
    #[inline(always)]
    fn evaluate(
        &mut self,
        shape: &Shape<V>,
        members: &Panel<V>,
        shannon: bool,
        watch: &Watch,
    ) -> Outcome<V> {
        let Self { weights, gains, q, row, .. } = self;
        mix(members, weights, q, watch)?;
        let mut excess = shape.all(0.0);
        if shannon {
            let (q, row) = (&mut q[..shape.depth], &mut row[..shape.depth]);
            let floor = shape.all(FLOOR / shape.classes as f64);
            // Distances to the nearest integer give Σ q − 1 with the digits that a q near 1 lacks.
            excess = shape.fold_sum(inlined!(shape.class_sum(|d| {
                let p = q[d] + floor;
                (q[d], row[d]) = (p, ln_normal(p));
                p - p.round_ties_even()
            })));
            excess -= excess.round_ties_even();
        }
        against(shape, Product, members, if shannon { row } else { q }, gains, watch)?;
        let mut value = shape.all(0.0);
        for (gain, weight) in gains.iter_mut().zip(&*weights) {
            *gain = excess - *gain;
            value = weight.mul_add(*gain, value);
        }
        Ok(value)
    }

    /// Of many members, takes those with weight, and as many and eight more by their gains.
    #[inline(always)]
    fn choose(&mut self, shape: &Shape<V>, value: V, step: usize, active: V::Mask) {
        let Self { weights, gains, chosen, model, .. } = self;
        let (zero, one, never) = (shape.all(0.0), shape.all(1.0), shape.all(-1e30));
        model.gradient.clear();
        if shape.members <= FEW_MEMBERS {
            for &gain in &*gains {
                model.gradient.push(gain - value);
            }
            return;
        }
        // At the start, the weight that is spread over all members does not count.
        let (least, mut wanted) = (shape.all(if step == 0 { 0.5 } else { 0.0 }), shape.all(8.0));
        let priorities = weights;
        for (priority, &gain) in priorities.iter_mut().zip(&*gains) {
            let held = priority.simd_gt(least);
            wanted += held.select(shape.all(2.0), zero);
            *priority = held.select(-never, gain);
        }
        chosen.clear();
        let count = V::widen(active.select(wanted, zero).reduce_max()) as usize;
        for slot in 0..count.min(shape.members) {
            let member = Leader::of(priorities).at;
            let (at, mut position) = (member.indices(), zero);
            for priority in &mut *priorities {
                *priority = position.simd_eq(member).select(never, *priority);
                position += one;
            }
            let gain = V::from_fn(shape.simd, |lane| gains[at[lane]][lane]);
            // A slot that only other instances want must change nothing.
            model.gradient.push(wanted.simd_gt(shape.all(slot as f64)).select(gain - value, never));
            chosen.push(member);
        }
    }

    #[inline(always)]
    fn measure_curvature(
        &mut self,
        shape: &Shape<V>,
        members: &Panel<V>,
        shannon: bool,
        watch: &Watch,
    ) -> Outcome {
        let Self { q, row: scales, chosen, differences, model, .. } = self;
        let count = model.gradient.len();
        for (scale, q) in scales.iter_mut().zip(&*q) {
            *scale = if shannon { shape.all(1.0) / q.sqrt() } else { shape.all(1.0) };
        }
        shape.trim_row(scales);
        differences.reshape(shape.simd, count, shape.depth, watch)?;
        for slot in 0..count {
            let out = differences.row_mut(slot);
            let classes = q.iter().zip(&*scales);
            if shape.members <= FEW_MEMBERS {
                for ((out, &p), (&q, &scale)) in out.iter_mut().zip(members.row(slot)).zip(classes)
                {
                    *out = (p - q) * scale;
                }
            } else {
                pick(shape, members, &chosen[slot].indices(), out);
                for (out, (&q, &scale)) in out.iter_mut().zip(classes) {
                    *out = (*out - q) * scale;
                }
            }
            watch.tick(shape.depth)?;
        }
        model.curvature.reshape(shape.simd, count, count, watch)?;
        products_of_rows(shape, differences, model.curvature.vectors_mut(), watch)
    }

    #[inline(always)]
    fn take_step(&mut self, shape: &Shape<V>) {
        let Self { weights, chosen, model, .. } = self;
        let mut total = shape.all(0.0);
        weights.fill(total);
        for slot in 0..model.gradient.len() {
            let weight = model.weight(slot);
            total += weight;
            if shape.members <= FEW_MEMBERS {
                weights[slot] = weight;
                continue;
            }
            for (lane, &member) in chosen[slot].indices()[..V::LEN].iter().enumerate() {
                weights[member][lane] = weight[lane];
            }
        }
        let inverse = shape.all(1.0) / total;
        for weight in weights {
            *weight *= inverse;
        }
    }
}

/// Fills the square `out` with the product of each pair of two rows or more.
#[simd]
fn products_of_rows<V: Vector>(
    shape: &Shape<V>,
    rows: &Panel<V>,
    out: &mut [V],
    watch: &Watch,
) -> Outcome {
    let count = rows.count();
    in_blocks!(count, |first, R| {
        inlined!(shape.leaf(|shape| {
            let own = block::<V, R>(rows, first, shape.depth);
            for pair in 0..(first + R).div_ceil(2) {
                let other = (2 * pair).min(count - 2);
                let products =
                    table::<V, Product, R, 2>(&shape, own, block(rows, other, shape.depth));
                for r in 0..R {
                    for c in 0..2 {
                        out[(first + r) * count + other + c] = products[r][c];
                        out[(other + c) * count + first + r] = products[r][c];
                    }
                }
            }
        }));
        watch.tick(R * count * shape.depth)?;
    });
    Ok(())
}
