//! The largest squared distance between two members, taken from their differences: a Gram matrix
//! would lose the tiny distances of confident predictions.

use std::ops::Range;

use super::COLUMNS_PER_TICK;
use crate::lanes::sums::{SquaredDifference, Term, against, table};
use crate::lanes::{Panel, Shape, block, copy_instance, highest, in_blocks, largest, pick};
use crate::runtime::{Outcome, Watch, filled};
use crate::simd::*;

/// From this many members on, bounds that skip pairs repay their cost.
const MANY_MEMBERS: usize = 80;

/// Scratch that only many members need.
pub struct Diameter<V> {
    outermost: Panel<V>,
    per_member: Vec<V>,
}

impl<V: Vector> Diameter<V> {
    pub fn new() -> Self {
        Self { outermost: Panel::empty(), per_member: Vec::new() }
    }

    /// max over i, j of ‖x_i − x_j‖², times the larger of their `weights` if there are any.
    #[inline(always)]
    pub fn of(
        &mut self,
        shape: &Shape<V>,
        points: &Panel<V>,
        weights: Option<&[V]>,
        watch: &Watch,
    ) -> Outcome<V> {
        if shape.members >= MANY_MEMBERS {
            self.search(shape, points, weights, watch)
        } else {
            all_pairs(shape, points, shape.members, weights, watch)
        }
    }

    /// Two points lie no further apart than the sum of their distances from the centre. So once
    /// the outermost point has set a mark, only those far enough out to beat it are paired.
    #[simd]
    fn search(
        &mut self,
        shape: &Shape<V>,
        points: &Panel<V>,
        weights: Option<&[V]>,
        watch: &Watch,
    ) -> Outcome<V> {
        let members = shape.members;
        if self.per_member.len() != 2 * members {
            self.per_member = filled(shape.all(0.0), 2 * members, watch)?;
        }
        let kept = &mut self.outermost;
        kept.reshape(shape.simd, members, shape.depth, watch)?;
        let (radii, scratch) = self.per_member.split_at_mut(members);

        let row = kept.row_mut(0);
        row.fill(shape.all(0.0));
        let share = shape.all(1.0 / members as f64);
        for member in 0..members {
            for (centre, &point) in row.iter_mut().zip(points.row(member)) {
                *centre = point.mul_add(share, *centre);
            }
            watch.tick(shape.depth)?;
        }
        against(shape, SquaredDifference, points, row, radii, watch)?;
        let outermost = highest(radii, 0..members);
        pick(shape, points, &outermost, row);
        against(shape, SquaredDifference, points, row, scratch, watch)?;

        // Distances that count in full against the heaviest weight cannot hide a better pair.
        let mut mark = largest(scratch);
        let mut needed = mark;
        if let Some(weights) = weights {
            for (distance, &weight) in scratch.iter_mut().zip(weights) {
                *distance *= weight;
            }
            mark = largest(scratch);
            needed = mark / largest(weights);
        }
        // The margin keeps every pair that rounding could put ahead.
        let least = (needed.sqrt() * shape.all(1.0 - 64.0 * V::EPSILON) - largest(radii).sqrt())
            .max(shape.all(0.0));
        let least = least * least;

        let mut counts = [0; MAX_LANES];
        let mut keep = |lane: usize, slot: usize, member: usize| {
            copy_instance(shape, lane, points.row(member), kept.row_mut(slot));
            if let Some(weights) = weights {
                copy_instance(shape, lane, &weights[member..=member], &mut scratch[slot..=slot]);
            }
        };
        for member in 0..members {
            let far = radii[member].simd_ge(least) & mark.simd_gt(shape.all(0.0));
            for lane in lanes_of(far.to_bitmask() & ((1 << shape.instances()) - 1)) {
                keep(lane, counts[lane], member);
                counts[lane] += 1;
            }
            watch.tick(shape.depth)?;
        }
        let count = counts.into_iter().fold(1, usize::max);
        for lane in 0..shape.instances() {
            for slot in counts[lane]..count {
                keep(lane, slot, outermost[lane]);
            }
        }
        Ok(mark.max(all_pairs(shape, kept, count, weights.map(|_| &*scratch), watch)?))
    }
}

#[simd]
fn all_pairs<V: Vector>(
    shape: &Shape<V>,
    points: &Panel<V>,
    count: usize,
    weights: Option<&[V]>,
    watch: &Watch,
) -> Outcome<V> {
    let mut largest = shape.all(0.0);
    in_blocks!(count, |first, R| {
        largest = largest.max(within::<V, R>(shape, points, first, weights));
        let mut start = first + R;
        watch.tick(R * shape.depth)?;
        while start < count {
            let others = start..count.min(start + COLUMNS_PER_TICK);
            start = others.end;
            watch.tick(R * others.len() * shape.depth)?;
            largest = largest.max(between::<V, R>(shape, points, first, others, weights));
        }
    });
    Ok(largest)
}

/// Among `R` points from `first` on.
#[inline(always)]
fn within<V: Vector, const R: usize>(
    shape: &Shape<V>,
    points: &Panel<V>,
    first: usize,
    weights: Option<&[V]>,
) -> V {
    inlined!(shape.leaf(|shape| {
        let rows = block::<V, R>(points, first, shape.depth);
        let sums = inlined!(shape.sums::<10>(shape.depth, R * (R - 1) / 2, |sums, d| {
            for i in 1..R {
                for j in 0..i {
                    let pair = i * (i - 1) / 2 + j;
                    sums[pair] = SquaredDifference::add(rows[i][d], rows[j][d], sums[pair]);
                }
            }
        }));
        let mut largest = shape.all(0.0);
        for i in 1..R {
            for j in 0..i {
                let distance = shape.fold_sum(sums[i * (i - 1) / 2 + j]);
                largest = largest.max(weighted(distance, weights, first + i, first + j));
            }
        }
        largest
    }))
}

/// From `R` points to `others`.
#[inline(always)]
fn between<V: Vector, const R: usize>(
    shape: &Shape<V>,
    points: &Panel<V>,
    first: usize,
    others: Range<usize>,
    weights: Option<&[V]>,
) -> V {
    inlined!(shape.leaf(|shape| {
        let rows = block::<V, R>(points, first, shape.depth);
        let mut largest = shape.all(0.0);
        for pair in 0..others.len().div_ceil(2) {
            // An odd one out is paired with its neighbour again.
            let other = (others.start + 2 * pair).min(others.end - 2);
            let distances = table::<V, SquaredDifference, R, 2>(
                &shape,
                rows,
                block(points, other, shape.depth),
            );
            for i in 0..R {
                let a = weighted(distances[i][0], weights, first + i, other);
                let b = weighted(distances[i][1], weights, first + i, other + 1);
                largest = largest.max(a.max(b));
            }
        }
        largest
    }))
}

#[inline(always)]
fn weighted<V: Vector>(distance: V, weights: Option<&[V]>, i: usize, j: usize) -> V {
    match weights {
        Some(weights) => distance * weights[i].max(weights[j]),
        None => distance,
    }
}
