//! Kernels with one result per member or per class.

use std::ops::Range;

use super::in_blocks;
use crate::runtime::{Outcome, Watch};
use crate::simd::*;
use crate::tile::{Rows, Shape};

/// A term of a sum over the classes.
pub trait Term: Copy {
    fn add<V: Vector>(a: V, b: V, sum: V) -> V;
}

#[derive(Clone, Copy)]
pub struct Product;

impl Term for Product {
    #[inline(always)]
    fn add<V: Vector>(a: V, b: V, sum: V) -> V {
        a.mul_add(b, sum)
    }
}

#[derive(Clone, Copy)]
pub struct SquaredDifference;

impl Term for SquaredDifference {
    #[inline(always)]
    fn add<V: Vector>(a: V, b: V, sum: V) -> V {
        (a - b).mul_add(a - b, sum)
    }
}

/// `N` rows from `first` on. Cutting them by the caller's `depth` spares its loop the bounds checks.
#[inline(always)]
pub fn block<V: Vector, const N: usize>(rows: &Rows<V>, first: usize, depth: usize) -> [&[V]; N] {
    let mut rest = &rows.vectors()[first * depth..];
    let mut block = [rest; N];
    for row in &mut block {
        (*row, rest) = rest.split_at(depth);
    }
    block
}

/// The sums of `T` between each of `R` rows and each of `C`. Every kernel sums in this order, so
/// equal rows give equal bits wherever they meet.
#[inline(always)]
pub fn table<V: Vector, T: Term, const R: usize, const C: usize>(
    shape: &Shape<V>,
    rows: [&[V]; R],
    columns: [&[V]; C],
) -> [[V; C]; R] {
    let sums = inlined!(shape.sums::<10>(shape.depth, R * C, |sums, d| {
        for r in 0..R {
            for c in 0..C {
                sums[r * C + c] = T::add(rows[r][d], columns[c][d], sums[r * C + c]);
            }
        }
    }));
    let mut table = [[shape.all(0.0); C]; R];
    for r in 0..R {
        for c in 0..C {
            table[r][c] = shape.fold_sum(sums[r * C + c]);
        }
    }
    table
}

/// Fills `$out`, a block of members at a time, from their unfolded `$sums`.
macro_rules! per_member {
    ($shape:ident, $out:ident, $watch:ident, |$first:ident, $size:ident| $sums:expr) => {{
        in_blocks!($out.len(), |$first, $size| {
            let out = &mut $out[$first..][..$size];
            inlined!($shape.leaf(|$shape| {
                let sums: [V; $size] = $sums;
                for n in 0..$size {
                    out[n] = $shape.fold_sum(sums[n]);
                }
            }));
            $watch.tick($size * $shape.depth)?;
        });
        Ok(())
    }};
}

/// Each member's ‖θ‖².
#[inline(always)]
pub fn squared_norms<V: Vector>(
    shape: &Shape<V>,
    rows: &Rows<V>,
    out: &mut [V],
    watch: &Watch,
) -> Outcome {
    per_member!(shape, out, watch, |first, N| {
        let rows = block::<V, N>(rows, first, shape.depth);
        inlined!(shape.sums::<N>(shape.depth, N, |sums, d| {
            for n in 0..N {
                sums[n] = Product::add(rows[n][d], rows[n][d], sums[n]);
            }
        }))
    })
}

/// For each member, the sum of `T` between its row and `other`.
#[inline(always)]
pub fn against<V: Vector, T: Term>(
    shape: &Shape<V>,
    _: T,
    rows: &Rows<V>,
    other: &[V],
    out: &mut [V],
    watch: &Watch,
) -> Outcome {
    per_member!(shape, out, watch, |first, N| {
        let (rows, other) = (block::<V, N>(rows, first, shape.depth), &other[..shape.depth]);
        inlined!(shape.sums::<N>(shape.depth, N, |sums, d| {
            for n in 0..N {
                sums[n] = T::add(rows[n][d], other[d], sums[n]);
            }
        }))
    })
}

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
    rows: &Rows<V>,
    members: &[usize; MAX_LANES],
    out: &mut [V],
) {
    for lane in 0..shape.instances() {
        copy_instance(shape, lane, rows.row(members[lane]), out);
    }
}

/// Writes the members' mean row, and gives the instances whose members differ. Where they do not,
/// the mean is their row to the bit.
#[simd]
pub fn mean<V: Vector>(
    shape: &Shape<V>,
    rows: &Rows<V>,
    out: &mut [V],
    watch: &Watch,
) -> Outcome<V::Mask> {
    let share = shape.all(1.0 / shape.members as f64);
    let mut differ = V::Mask::splat(shape.simd, false);
    let vectors = rows.vectors();
    for (d, out) in out.iter_mut().enumerate() {
        let mut varies = V::Mask::splat(shape.simd, false);
        let [sum] = inlined!(shape.sums::<1>(shape.members, 1, |sum, member| {
            let value = vectors[member * shape.depth + d];
            varies |= !value.simd_eq(vectors[d]);
            sum[0] += value;
        }));
        *out = varies.select(sum * share, vectors[d]);
        differ |= varies;
        watch.tick(shape.members)?;
    }
    Ok(shape.fold_any(differ))
}
