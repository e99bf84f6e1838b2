//! Each member's log-likelihood of the true labels.

use super::each::load;
use crate::input::Sets;
use crate::runtime::{Control, Findings, Outcome, chunks, run};
use crate::simd::*;
use crate::tile::Instance;

/// The instances are summed in at most this many parts, cut by their shape alone. So the result
/// does not depend on the threads, and memory does not grow with the instances.
const MOST_PARTS: usize = 128;

/// Sets `out[m]` to Σ ln θ_m(label) over the instances that are not masked.
///
/// # Panics
/// If such an instance's label is not a class.
pub fn log_likelihood(
    sets: &Sets,
    labels: &[i64],
    out: &mut [f64],
    control: &Control,
) -> Outcome<Findings> {
    control.level.dispatch(Pass { sets, labels, out, control })
}

struct Pass<'a> {
    sets: &'a Sets<'a>,
    labels: &'a [i64],
    out: &'a mut [f64],
    control: &'a Control<'a>,
}

impl AtAnyLevel for Pass<'_> {
    type Output = Outcome<Findings>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { sets, labels, out, control } = self;
        let length =
            sets.instances.div_ceil(MOST_PARTS).max(1 + (1 << 15) / (sets.members * sets.classes));
        let mut parts = vec![vec![0.0; sets.members]; sets.instances.div_ceil(length)];
        let findings = run(
            control,
            chunks(0..sets.instances, length).zip(&mut parts),
            |watch| Instance::for_instance(simd, sets, true, watch),
            |instance, indices, part, findings, watch| {
                // Neighbouring parts may share a cache line, so each is summed apart.
                let mut sums = part.clone();
                for index in indices {
                    if load(instance, sets, index, findings, watch)? {
                        for (member, sum) in sums.iter_mut().enumerate() {
                            *sum += instance.log(member, labels[index] as usize).min(0.0);
                        }
                    }
                }
                *part = sums;
                Ok(())
            },
        )?;
        for (member, total) in out.iter_mut().enumerate() {
            *total = parts.iter().fold(0.0, |total, part| total + part[member]);
        }
        Ok(findings)
    }
}
