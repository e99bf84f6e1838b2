//! The mixtures of members that attain a measure.

use super::Measure;
use super::each::{PerInstance, Visit, each_instance};
use crate::input::Sets;
use crate::losses::{Loss, LossSpec};
use crate::runtime::{Control, Findings, Outcome};
use crate::simd::*;
use crate::solvers::{Precision, Solvers};
use crate::tile::Instance;

/// For each instance: the value, the gap, the action (NaN if the loss has none), the truth's
/// weights and, for `Epistemic`, the prediction's.
///
/// # Panics
/// Unless `measure` is `Epistemic`, `AleatoricLower` or `AleatoricUpper`.
pub fn explain(
    sets: &Sets,
    measure: Measure,
    loss: &LossSpec,
    out: &mut [f64],
    control: &Control,
) -> Outcome<Findings> {
    assert!(matches!(
        measure,
        Measure::Epistemic | Measure::AleatoricLower | Measure::AleatoricUpper
    ));
    let question = Question { measure, loss, convex: sets.options.convex };
    each_instance(sets, 0..sets.instances, &question, out, control)
}

struct Question<'a> {
    measure: Measure,
    loss: &'a LossSpec,
    convex: bool,
}

struct Scratch<S: Simd> {
    loss: Box<dyn Loss<Wide<S>>>,
    solvers: Solvers<S>,
    entropies: Vec<Wide<S>>,
}

/// A value, its gap, and the action charged.
type Answer = (f64, f64, Option<usize>);

impl PerInstance for Question<'_> {
    type Value = f64;
    type State<S: Simd> = Scratch<S>;

    const BLANK: f64 = f64::NAN;

    fn needs_logs(&self) -> bool {
        self.loss.needs_logs()
    }

    fn start<S: Simd>(&self, instance: &Instance<S>) -> Scratch<S> {
        Scratch {
            loss: self.loss.on_instances(&instance.shape),
            solvers: Solvers::new(Precision::Float64),
            entropies: vec![instance.shape.all(0.0); instance.shape.members],
        }
    }

    fn visit<S: Simd>(
        &self,
        scratch: &mut Scratch<S>,
        visit: Visit<S>,
        out: &mut [f64],
    ) -> Outcome {
        let (head, weights) = out.split_at_mut(3);
        weights.fill(0.0);
        scratch.solvers.next_instance();
        let (value, gap, action) = match self.measure {
            Measure::Epistemic => self.divergence(scratch, visit, weights)?,
            _ => self.entropy(scratch, visit, weights)?,
        };
        head.copy_from_slice(&[value, gap, action.map_or(f64::NAN, |action| action as f64)]);
        Ok(())
    }
}

impl Question<'_> {
    fn divergence<S: Simd>(
        &self,
        scratch: &mut Scratch<S>,
        visit: Visit<S>,
        weights: &mut [f64],
    ) -> Outcome<Answer> {
        let farthest = scratch.loss.farthest(
            visit.instance,
            self.convex,
            &mut scratch.solvers,
            visit.watch,
        )?;
        let (truth, prediction) = weights.split_at_mut(visit.instance.shape.members);
        truth[farthest.truth] = 1.0;
        match farthest.prediction {
            Some(member) => prediction[member] = 1.0,
            None => prediction.copy_from_slice(scratch.solvers.choices.weights()),
        }
        visit.findings.infinite += usize::from(farthest.value.is_infinite());
        visit.findings.note_gap(farthest.gap);
        Ok((farthest.value, farthest.gap, farthest.action))
    }

    fn entropy<S: Simd>(
        &self,
        scratch: &mut Scratch<S>,
        visit: Visit<S>,
        truth: &mut [f64],
    ) -> Outcome<Answer> {
        let (Scratch { loss, solvers, entropies }, Visit { instance, findings, watch, .. }) =
            (scratch, visit);
        loss.entropies(instance, entropies, watch)?;
        let upper = self.measure == Measure::AleatoricUpper;
        let better = |a: usize, b: usize| {
            if upper {
                entropies[b][0] > entropies[a][0]
            } else {
                entropies[b][0] < entropies[a][0]
            }
        };
        let member =
            (1..truth.len()).fold(0, |best, other| if better(best, other) { other } else { best });
        let (mut value, mut gap) = (entropies[member][0], 0.0);
        truth[member] = 1.0;
        if upper && self.convex {
            let peak = loss.peak(instance, member, solvers, watch)?;
            findings.note_gap(peak.open_gap());
            // Even where a member ties with it, it is the solver's mixture that certifies the gap.
            (value, gap) = (value.max(peak.value), peak.gap);
            truth.copy_from_slice(peak.weights);
        }
        Ok((value.max(self.loss.least_entropy()), gap, loss.action(instance, truth, watch)?))
    }
}
