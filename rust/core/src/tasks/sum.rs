//! The pass for sums over the instances.

use super::Visit;
use super::each::unless_masked;
use crate::input::Batch;
use crate::runtime::{Control, Findings, Outcome, Watch, chunks, run};
use crate::simd::*;

/// The instances are summed in at most this many parts, cut by their shape alone. So the result
/// does not depend on the threads, and memory does not grow with the instances.
const MOST_PARTS: usize = 128;

pub trait Summand: Sync {
    /// One thread's scratch.
    type State<S: Simd>;

    fn start<S: Simd>(&self, simd: S, batch: &Batch, watch: &Watch) -> Outcome<Self::State<S>>;

    /// Adds an instance's terms to `sums`, or stops at it as invalid.
    fn add<S: Simd>(&self, state: &mut Self::State<S>, visit: Visit, sums: &mut [f64]) -> Outcome;
}

/// Sets `out` to the sums over the instances that are not masked.
pub fn sum_over_instances(
    batch: &Batch,
    summand: &impl Summand,
    out: &mut [f64],
    control: &Control,
) -> Outcome<Findings> {
    control.level.dispatch(Pass { batch, summand, out, control })
}

struct Pass<'a, T> {
    batch: &'a Batch<'a>,
    summand: &'a T,
    out: &'a mut [f64],
    control: &'a Control<'a>,
}

impl<T: Summand> AtAnyLevel for Pass<'_, T> {
    type Output = Outcome<Findings>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self { batch, summand, out, control } = self;
        let length =
            batch.instances.div_ceil(MOST_PARTS).max(1 + (1 << 15) / (batch.rows * batch.classes));
        let mut parts = vec![vec![0.0; out.len()]; batch.instances.div_ceil(length)];
        let findings = run(
            control,
            chunks(0..batch.instances, length).zip(&mut parts),
            |watch| summand.start(simd, batch, watch),
            |state, indices, part, findings, watch| {
                // Neighbouring parts may share a cache line, so each is summed apart.
                let mut sums = part.clone();
                for index in indices {
                    let visit = Visit { batch, index, findings, watch };
                    unless_masked(visit, |visit| summand.add(state, visit, &mut sums))?;
                }
                *part = sums;
                Ok(())
            },
        )?;
        for (at, total) in out.iter_mut().enumerate() {
            *total = parts.iter().fold(0.0, |total, part| total + part[at]);
        }
        Ok(findings)
    }
}
