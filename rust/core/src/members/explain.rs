//! The mixtures of members that attain a measure.

use super::case::{Case, Solvers};
use super::losses::{self, Entropies, LossKernels};
use super::tile::Instance;
use crate::input::Batch;
use crate::loss::Loss;
use crate::runtime::{Outcome, Watch};
use crate::simd::*;
use crate::solvers::Precision;
use crate::tasks::{Extreme, PerInstance, Visit, Witnesses};

pub struct Question<'a> {
    pub extreme: Extreme,
    pub loss: &'a Loss,
}

pub struct Scratch<S: Simd> {
    instance: Instance<S>,
    kernels: Box<dyn LossKernels<Wide<S>>>,
    solvers: Solvers<S>,
    entropies: Entropies<Wide<S>>,
}

impl PerInstance<Witnesses<'_>> for Question<'_> {
    type State<S: Simd> = Scratch<S>;

    fn start<S: Simd>(&self, simd: S, batch: &Batch, watch: &Watch) -> Outcome<Scratch<S>> {
        let instance = Instance::for_instance(simd, batch, self.loss.needs_logs(), watch)?;
        Ok(Scratch {
            kernels: losses::on_instances(self.loss),
            solvers: Solvers::new(simd, Precision::Float64),
            entropies: Entropies::new(&instance.shape),
            instance,
        })
    }

    fn visit<S: Simd>(
        &self,
        scratch: &mut Scratch<S>,
        visit: Visit,
        mut out: Witnesses,
    ) -> Outcome {
        scratch.instance.load_one(visit.batch, visit.index, visit.watch)?;
        out.truth.fill(0.0);
        out.prediction.fill(0.0);
        let action = match self.extreme {
            Extreme::Divergence => divergence(scratch, visit, &mut out)?,
            _ => self.entropy(scratch, visit, &mut out)?,
        };
        out.action[0] = action.map_or(-1, |action| action as i64);
        Ok(())
    }
}

/// Gives the action charged.
fn divergence<S: Simd>(
    Scratch { instance, kernels, solvers, .. }: &mut Scratch<S>,
    Visit { batch, findings, watch, .. }: Visit,
    out: &mut Witnesses,
) -> Outcome<Option<usize>> {
    let farthest =
        kernels.farthest(&mut Case::new(instance, solvers), batch.settings.convex, watch)?;
    out.truth[farthest.truth] = 1.0;
    if let Some(member) = farthest.prediction {
        out.prediction[member] = 1.0;
    } else if let Some(action) = farthest.action {
        out.prediction.copy_from_slice(solvers.choices.leading_weights(action, watch)?);
    }
    findings.infinite += usize::from(farthest.value.is_infinite());
    findings.note_gap(farthest.gap);
    (out.value[0], out.gap[0]) = (farthest.value, farthest.gap);
    Ok(farthest.action)
}

impl Question<'_> {
    /// Gives the action charged.
    fn entropy<S: Simd>(
        &self,
        Scratch { instance, kernels, solvers, entropies }: &mut Scratch<S>,
        Visit { batch, findings, watch, .. }: Visit,
        out: &mut Witnesses,
    ) -> Outcome<Option<usize>> {
        kernels.entropies(instance, entropies, watch)?;
        let upper = self.extreme == Extreme::HighestEntropy;
        let merit = |member: usize| entropies.values[member][0] * if upper { 1.0 } else { -1.0 };
        let better = |best, other| if merit(other) > merit(best) { other } else { best };
        let member = (1..out.truth.len()).fold(0, better);
        let (mut value, mut gap) = (entropies.values[member][0], 0.0);
        out.truth[member] = 1.0;
        if upper && batch.settings.convex {
            let mut case = Case::new(instance, solvers);
            let peak = kernels.peak(&mut case, member, watch)?;
            findings.note_gap(peak.open_gap());
            // Even where a member ties with it, it is the solver's mixture that certifies the gap.
            (value, gap) = (value.max(peak.value), peak.gap);
            out.truth.copy_from_slice(peak.weights);
        }
        (out.value[0], out.gap[0]) = (value.max(self.loss.least_entropy()), gap);
        kernels.action(instance, out.truth, watch)
    }
}
