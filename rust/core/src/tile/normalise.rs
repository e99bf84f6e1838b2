//! Turns the numbers as read into distributions and their logarithms, checking as it goes.

use super::{Shape, Tile};
use crate::input::Options;
use crate::runtime::{Outcome, Watch};
use crate::simd::math::{exp, exp_normal, exp_normal_limit, ln, ln_normal};
use crate::simd::*;

/// Normalises every member, and gives a bit for each lane that is invalid.
#[simd]
pub fn normalise<V: Vector>(tile: &mut Tile<V>, options: &Options, watch: &Watch) -> Outcome<u64> {
    let shape = tile.shape;
    let smoothed = options.smoothing > 0.0;
    if options.binary {
        fill_class_zero(tile, options.logits);
    }
    tile.may_have_zeros = false;
    let valid = match (options.logits, tile.has_logs() && !smoothed) {
        (true, true) => from_logits::<V, true>(tile, watch)?,
        (true, false) => from_logits::<V, false>(tile, watch)?,
        (false, true) => from_probabilities::<V, true>(tile, options.tolerance, watch)?,
        (false, false) => from_probabilities::<V, false>(tile, options.tolerance, watch)?,
    };
    if smoothed {
        let kept = shape.all(1.0 - options.smoothing);
        let spread = shape.all(options.smoothing / shape.classes as f64);
        for member in 0..shape.members {
            rescale(
                &shape,
                tile.probabilities.row_mut(member),
                #[inline(always)]
                |p| p.mul_add(kept, spread),
            );
            watch.tick(shape.depth)?;
        }
        tile.refresh_logs(watch)?;
    }
    Ok(shape.fold_any(!valid).to_bitmask())
}

/// Both classes hold the number for class 1; class 0 gets its complement, or the logit 0.
#[inline(always)]
fn fill_class_zero<V: Vector>(tile: &mut Tile<V>, logits: bool) {
    let shape = tile.shape;
    let lanes = V::Mask::from_bitmask(shape.simd, if shape.across_classes { 1 } else { u64::MAX });
    for member in 0..shape.members {
        let first = &mut tile.probabilities.row_mut(member)[0];
        let other = if logits { shape.all(0.0) } else { shape.all(1.0) - *first };
        *first = lanes.select(other, *first);
    }
}

#[inline(always)]
fn rescale<V: Vector>(shape: &Shape<V>, row: &mut [V], map: impl Fn(V) -> V) {
    for value in &mut *row {
        *value = map(*value);
    }
    row[shape.depth - 1] = shape.trim(row[shape.depth - 1]);
}

/// The distance to the nearest integer. A sum of these keeps the digits that a plain sum loses
/// beside a term near 1.
#[inline(always)]
fn fraction<V: Vector>(x: V) -> V {
    x - x.round_ties_even()
}

/// ln of a sum, corrected by the sum of its terms' fractions.
#[inline(always)]
fn ln_of_sum<V: Vector>(sum: V, inverse: V, fractions: V) -> V {
    let lost = fractions - (sum - (sum - fractions).round_ties_even());
    lost.mul_add(inverse, ln_normal(sum))
}

#[simd]
fn from_probabilities<V: Vector, const LOGS: bool>(
    tile: &mut Tile<V>,
    tolerance: f64,
    watch: &Watch,
) -> Outcome<V::Mask> {
    let shape = tile.shape;
    let least_sum = shape.all((1.0 - tolerance).max(V::MIN_NORMAL));
    let most_sum = shape.all((1.0 + tolerance).min(f64::MAX));
    let mut valid = V::Mask::splat(shape.simd, true);
    for member in 0..shape.members {
        let row = &mut tile.probabilities.row_mut(member)[..shape.depth];
        let mut least = row[0];
        let [sum] = shape.class_sums(
            #[inline(always)]
            |d| {
                least = least.min(row[d]);
                [row[d]]
            },
        );
        // A minimum may drop a NaN; the sum cannot.
        valid &= least.simd_ge(shape.all(0.0)) & sum.simd_ge(least_sum) & sum.simd_le(most_sum);
        let inverse = shape.all(1.0) / sum;
        if !LOGS {
            rescale(
                &shape,
                row,
                #[inline(always)]
                |p| p * inverse,
            );
        } else if least.simd_ge(shape.all(V::MIN_NORMAL)).all_true() {
            take_logs::<V, true>(tile, member, sum, inverse);
        } else {
            take_logs::<V, false>(tile, member, sum, inverse);
        }
        watch.tick(shape.depth)?;
    }
    Ok(valid)
}

/// Takes a member's logs before dividing by `sum`, which would cost a subnormal its digits.
#[inline(always)]
fn take_logs<V: Vector, const NORMAL: bool>(tile: &mut Tile<V>, member: usize, sum: V, inverse: V) {
    let shape = tile.shape;
    let row = &mut tile.probabilities.row_mut(member)[..shape.depth];
    let logs = &mut tile.logs.row_mut(member)[..shape.depth];
    let [fractions] = shape.class_sums(
        #[inline(always)]
        |d| {
            let p = row[d];
            logs[d] = if NORMAL { ln_normal(p) } else { ln(p) };
            row[d] = p * inverse;
            [fraction(p)]
        },
    );
    row[shape.depth - 1] = shape.trim(row[shape.depth - 1]);
    tile.log_offsets[member] = ln_of_sum(sum, inverse, fractions);
    tile.may_have_zeros |= !NORMAL;
}

#[simd]
pub fn refresh_logs<V: Vector>(tile: &mut Tile<V>, watch: &Watch) -> Outcome {
    let one = tile.shape.all(1.0);
    for member in 0..tile.shape.members {
        take_logs::<V, false>(tile, member, one, one);
        watch.tick(tile.shape.depth)?;
    }
    Ok(())
}

#[simd]
fn from_logits<V: Vector, const LOGS: bool>(tile: &mut Tile<V>, watch: &Watch) -> Outcome<V::Mask> {
    let shape = tile.shape;
    let mut valid = V::Mask::splat(shape.simd, true);
    for member in 0..shape.members {
        let row = tile.probabilities.row(member);
        let (mut least, mut top, mut sum) = (row[0], row[0], row[0]);
        for &logit in &row[1..] {
            (least, top, sum) = (least.min(logit), top.max(logit), sum + logit);
        }
        top = shape.fold_max(top);
        let normal = (least - top).simd_ge(shape.all(exp_normal_limit::<V>())) & !sum.is_nan();
        if normal.all_true() {
            softmax::<V, LOGS, true>(tile, member, top);
        } else {
            valid &= top.is_finite();
            for &logit in row {
                valid &= !logit.is_nan();
            }
            softmax::<V, LOGS, false>(tile, member, top);
        }
        watch.tick(shape.depth)?;
    }
    Ok(valid)
}

#[inline(always)]
fn softmax<V: Vector, const LOGS: bool, const NORMAL: bool>(
    tile: &mut Tile<V>,
    member: usize,
    top: V,
) {
    let shape = tile.shape;
    let row = &mut tile.probabilities.row_mut(member)[..shape.depth];
    let logs = if LOGS { &mut tile.logs.row_mut(member)[..shape.depth] } else { &mut [] };
    let [sum, fractions] = shape.class_sums(
        #[inline(always)]
        |d| {
            let mut log = row[d] - top;
            if !NORMAL {
                let impossible = row[d].simd_eq(shape.all(f64::NEG_INFINITY));
                log = impossible.select(shape.all(V::ZERO_LOG), log.max(shape.all(V::LOWEST_LOG)));
            }
            row[d] = if NORMAL { exp_normal(log) } else { exp(log) };
            if LOGS {
                logs[d] = log;
            }
            [row[d], fraction(row[d])]
        },
    );
    let inverse = shape.all(1.0) / sum;
    rescale(
        &shape,
        row,
        #[inline(always)]
        |p| p * inverse,
    );
    if LOGS {
        tile.log_offsets[member] = ln_of_sum(sum, inverse, fractions);
        tile.may_have_zeros |= !NORMAL;
    }
}
