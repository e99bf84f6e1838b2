//! The sum over every subset.
//!
//! A subset's complement has the opposite differences, so the subsets without the last class serve
//! for all: the largest difference for the subset, the smallest for its complement. A subset is a
//! low part, whose sums are tabled, and a high part.

use super::Hartley;
use crate::runtime::{Outcome, Watch};
use crate::simd::*;

/// Low parts taken at once.
const AT_ONCE: usize = 4;

/// As many low classes as keep their table in the nearest cache.
fn low_classes(members: usize, classes: usize) -> usize {
    ((512 / members).clamp(AT_ONCE, 64).ilog2() as usize).min(classes - 1)
}

#[simd]
pub fn sum<V: Vector>(
    simd: V::Simd,
    hartley: &mut Hartley<V>,
    watch: &Watch,
) -> Outcome<[f64; MAX_LANES]> {
    let Hartley { centred, weights, table, .. } = hartley;
    let (classes, members, zero) = (centred.count(), centred.depth(), V::all(simd, 0.0));
    let low = low_classes(members, classes);
    // A row per member: its sum over each low part, then over the current high part.
    let width = (1 << low).max(AT_ONCE) + 1;
    table.reshape(simd, members, width, watch)?;
    for member in 0..members {
        let sums = table.row_mut(member);
        sums[0] = zero;
        for part in 1..1usize << low {
            sums[part] =
                sums[part & (part - 1)] + centred.row(part.trailing_zeros() as usize)[member];
        }
    }

    let mut totals = [0.0; MAX_LANES];
    for high in 0..1u64 << (classes - 1 - low) {
        for member in 0..members {
            let mut sum = zero;
            for class in lanes_of(high) {
                sum += centred.row(low + class)[member];
            }
            table.row_mut(member)[width - 1] = sum;
        }
        let mut total = zero;
        for run in 0..(width - 1) / AT_ONCE {
            // The differences sum to 0 over the members, so 0 lies between their extremes.
            let (mut most, mut least) = ([zero; AT_ONCE], [zero; AT_ONCE]);
            for sums in table.vectors().chunks_exact(width) {
                let (parts, high_sum) = (&sums[run * AT_ONCE..][..AT_ONCE], sums[width - 1]);
                for n in 0..AT_ONCE {
                    let difference = parts[n] + high_sum;
                    (most[n], least[n]) = (most[n].max(difference), least[n].min(difference));
                }
            }
            let (mut gains, mut losses) = (zero, zero);
            for n in 0..AT_ONCE {
                // Two classes have only two low parts.
                if n < 1 << low {
                    let size = (high.count_ones() + (run * AT_ONCE + n).count_ones()) as usize;
                    gains = most[n].mul_add(V::splat(simd, weights[size]), gains);
                    losses = least[n].mul_add(V::splat(simd, weights[classes - size]), losses);
                }
            }
            total += gains - losses;
        }
        for lane in 0..V::LEN {
            totals[lane] += total.lane(lane);
        }
        watch.tick(members * (width + classes))?;
    }
    Ok(totals)
}
