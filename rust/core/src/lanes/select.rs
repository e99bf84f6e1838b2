//! Extremes, and the rows that attain them, for each instance.

use std::ops::Range;

use super::{Panel, Shape};
use crate::simd::*;

/// Each lane's first member of highest value among `members`.
#[inline(always)]
pub fn highest<V: Vector>(values: &[V], members: Range<usize>) -> [usize; MAX_LANES] {
    let mut top = values[members.start];
    let mut position = top.like(members.start as f64);
    let mut leader = position;
    for &value in &values[members.start + 1..members.end] {
        position += top.like(1.0);
        leader = value.simd_gt(top).select(position, leader);
        top = top.max(value);
    }
    let mut leaders = [0; MAX_LANES];
    for lane in 0..V::LEN {
        leaders[lane] = leader.lane(lane) as u32 as usize;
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
    for lane in 0..shape.instances() {
        copy_instance(shape, lane, rows.row(members[lane]), out);
    }
}
