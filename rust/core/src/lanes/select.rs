//! Extremes, and the rows that attain them, for each instance.

use std::ops::Range;

use super::{Panel, Shape};
use crate::simd::*;

/// The highest value offered so far in each lane, and the first position that had it.
#[derive(Clone, Copy)]
pub struct Leader<V> {
    pub top: V,
    pub at: V,
}

impl<V: Vector> Leader<V> {
    /// Position 0 leads until a value is above `floor`.
    #[inline(always)]
    pub fn above(floor: V) -> Self {
        Self { top: floor, at: floor.like(0.0) }
    }

    /// Among `values`, which have a vector for each position.
    #[inline(always)]
    pub fn of(values: &[V]) -> Self {
        let (mut leader, mut position) = (Self::above(values[0]), values[0].like(0.0));
        for &value in &values[1..] {
            position += value.like(1.0);
            leader.offer(value, position);
        }
        leader
    }

    /// Among a row's positive values, where `value` is given a vector's number and its positions.
    #[inline(always)]
    pub fn along(shape: &Shape<V>, mut value: impl FnMut(usize, V) -> V) -> Self {
        let (mut leader, (mut positions, step)) = (Self::above(shape.all(0.0)), shape.positions());
        for d in 0..shape.depth {
            leader.offer(value(d, positions), positions);
            positions += step;
        }
        if shape.across_classes {
            let top = shape.fold_max(leader.top);
            let at = leader.top.simd_eq(top).select(leader.at, shape.all(f64::INFINITY));
            // With a NaN no lane may be at the top.
            leader =
                Self { top, at: (-shape.fold_max(-at)).min(shape.all((shape.classes - 1) as f64)) };
        }
        leader
    }

    #[inline(always)]
    pub fn offer(&mut self, value: V, position: V) {
        self.at = value.simd_gt(self.top).select(position, self.at);
        self.top = value.max(self.top);
    }
}

/// Each lane's first member of highest value among `members`.
#[inline(always)]
pub fn highest<V: Vector>(values: &[V], members: Range<usize>) -> [usize; MAX_LANES] {
    let first = values[0].like(members.start as f64);
    let at = Leader::of(&values[members]).at + first;
    let mut leaders = [0; MAX_LANES];
    for lane in 0..V::LEN {
        leaders[lane] = at.lane(lane) as u32 as usize;
    }
    leaders
}

#[inline(always)]
pub fn largest<V: Vector>(values: &[V]) -> V {
    let mut top = values[0];
    for &value in &values[1..] {
        top = top.max(value);
    }
    top
}

#[inline(always)]
pub fn smallest<V: Vector>(values: &[V]) -> V {
    let mut least = values[0];
    for &value in &values[1..] {
        least = least.min(value);
    }
    least
}

/// Copies what belongs to the instance in `lane`.
#[inline(always)]
pub fn copy_instance<V: Vector>(shape: &Shape<V>, lane: usize, from: &[V], to: &mut [V]) {
    if shape.across_classes {
        to.copy_from_slice(from);
    } else {
        for (to, from) in to.iter_mut().zip(from) {
            to[lane] = from[lane];
        }
    }
}

/// Fills `out` with, for each instance, the row of the member that `members` names.
#[inline(always)]
pub fn pick<V: Vector>(
    shape: &Shape<V>,
    rows: &Panel<V>,
    members: &[usize; MAX_LANES],
    out: &mut [V],
) {
    if shape.across_classes {
        return out.copy_from_slice(rows.row(members[0]));
    }
    let mut chosen = [&rows.vectors()[..0]; MAX_LANES];
    for lane in 0..V::LEN {
        chosen[lane] = &rows.row(members[lane])[..out.len()];
    }
    for (d, out) in out.iter_mut().enumerate() {
        *out = V::diagonal(|lane| chosen[lane][d]);
    }
}
