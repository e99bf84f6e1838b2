//! The mixtures of members that attain a measure.

use super::Question;
use super::solver::Solver;
use crate::loss::Loss;
use crate::runtime::Outcome;
use crate::simd::Simd;
use crate::solvers::first_best;
use crate::tasks::{Extreme, Visit, Witnesses};

impl Question<Witnesses<'_>> for (Extreme, &Loss) {
    fn answer<S: Simd>(&self, solver: &mut Solver<S>, visit: Visit, out: Witnesses) -> Outcome {
        let (&(extreme, loss), Visit { batch, findings, watch, .. }) = (self, visit);
        let (paired, hull) = (extreme == Extreme::Divergence, batch.settings.convex);
        solver.prepare(loss, !paired, paired, watch)?;
        let action = if paired {
            let farthest = solver.farthest(loss, hull, true, watch)?;
            findings.note_gap(farthest.gap);
            (out.value[0], out.gap[0]) = (farthest.value, farthest.gap);
            solver.set.scatter_mixture(&[(farthest.truth, 1.0)], out.truth);
            solver.set.scatter_mixture(&solver.mixture, out.prediction);
            farthest.action
        } else {
            let highest = extreme == Extreme::HighestEntropy;
            let best = solver.entropy_range(loss)[usize::from(highest)];
            if highest && hull {
                let peak = solver.peak(loss, best, true, watch)?;
                findings.note_gap(peak.open_gap());
                (out.value[0], out.gap[0]) = (peak.value, peak.gap);
            } else {
                (out.value[0], out.gap[0]) = (best.0, 0.0);
                solver.mixture.splice(.., [(best.1, 1.0)]);
            }
            solver.set.scatter_mixture(&solver.mixture, out.truth);
            match loss {
                Loss::ZeroOne | Loss::Costs(_) => {
                    Some(first_best(solver.payoffs_of_mixture(loss.costs(), watch)?))
                }
                _ => None,
            }
        };
        out.action[0] = action.map_or(-1, |action| action as i64);
        Ok(())
    }
}
