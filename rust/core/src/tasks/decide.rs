//! From a credal set to a decision, or to its distance from a distribution.

use super::each::{PerInstance, Visit, each_instance};
use crate::input::Sets;
use crate::losses::{Costs, Payoffs};
use crate::runtime::{Control, Findings, Outcome};
use crate::simd::Simd;
use crate::solvers::{Choices, Distance, first_best};
use crate::tile::{Instance, Matrix};

#[derive(Clone, Copy, Debug)]
pub enum PointRule {
    Mean,
    Maximin,
}

#[derive(Clone, Copy, Debug)]
pub enum SetRule {
    EAdmissibility,
    Maximality,
    IntervalDominance,
}

struct Decision<'a, Rule> {
    rule: Rule,
    costs: Option<&'a Costs>,
    convex: bool,
}

/// One class or action per instance; −1 where masked.
pub fn predict(
    sets: &Sets,
    rule: PointRule,
    costs: Option<&Costs>,
    out: &mut [i64],
    control: &Control,
) -> Outcome<Findings> {
    let decision = Decision { rule, costs, convex: sets.options.convex };
    each_instance(sets, 0..sets.instances, &decision, out, control)
}

impl PerInstance for Decision<'_, PointRule> {
    type Value = i64;
    type State<S: Simd> = (Payoffs, Vec<f64>);

    const BLANK: i64 = -1;

    fn start<S: Simd>(&self, _: &Instance<S>) -> Self::State<S> {
        (Payoffs::new(self.costs), Vec::new())
    }

    fn visit<S: Simd>(
        &self,
        (payoffs, merits): &mut Self::State<S>,
        visit: Visit<S>,
        out: &mut [i64],
    ) -> Outcome {
        let payoffs = payoffs.of(visit.instance, visit.watch)?;
        merits.resize(payoffs.columns, 0.0);
        match self.rule {
            PointRule::Mean => payoffs.mean(merits, visit.watch)?,
            PointRule::Maximin => payoffs.fold_columns(merits, f64::min, visit.watch)?,
        }
        out[0] = first_best(merits) as i64;
        Ok(())
    }
}

/// For each instance, whether the rule keeps each class or action; none where masked.
pub fn predict_set(
    sets: &Sets,
    rule: SetRule,
    costs: Option<&Costs>,
    out: &mut [bool],
    control: &Control,
) -> Outcome<Findings> {
    let decision = Decision { rule, costs, convex: sets.options.convex };
    each_instance(sets, 0..sets.instances, &decision, out, control)
}

impl PerInstance for Decision<'_, SetRule> {
    type Value = bool;
    type State<S: Simd> = (Payoffs, Choices);

    const BLANK: bool = false;

    fn start<S: Simd>(&self, _: &Instance<S>) -> Self::State<S> {
        (Payoffs::new(self.costs), Choices::default())
    }

    fn visit<S: Simd>(
        &self,
        (payoffs, choices): &mut Self::State<S>,
        visit: Visit<S>,
        out: &mut [bool],
    ) -> Outcome {
        let Visit { instance, findings, watch, .. } = visit;
        let payoffs = payoffs.of(instance, watch)?;
        choices.survey(payoffs, watch)?;
        let mut undecided = false;
        for (action, kept) in out.iter_mut().enumerate() {
            *kept = match self.rule {
                SetRule::IntervalDominance => choices.overlaps_every_interval(action),
                SetRule::Maximality => choices.is_maximal(payoffs, action, watch)?,
                SetRule::EAdmissibility if !self.convex => choices.tops_a_member(action),
                SetRule::EAdmissibility => match choices.tops_a_mixture(payoffs, action, watch)? {
                    Some(on_top) => on_top,
                    None => {
                        undecided = true;
                        choices.is_maximal(payoffs, action, watch)?
                    }
                },
            };
        }
        findings.note_gap(f64::from(undecided));
        Ok(())
    }
}

struct Targets<'a> {
    distributions: Matrix<'a>,
    convex: bool,
}

/// The total variation from each set to its distribution. `distributions` holds one row for each
/// instance, or one for all.
pub fn distance(
    sets: &Sets,
    distributions: &[f64],
    out: &mut [f64],
    control: &Control,
) -> Outcome<Findings> {
    let targets = Targets {
        distributions: Matrix::new(distributions, sets.classes),
        convex: sets.options.convex,
    };
    each_instance(sets, 0..sets.instances, &targets, out, control)
}

impl PerInstance for Targets<'_> {
    type Value = f64;
    type State<S: Simd> = Distance;

    const BLANK: f64 = f64::NAN;

    fn start<S: Simd>(&self, _: &Instance<S>) -> Distance {
        Distance::default()
    }

    fn visit<S: Simd>(&self, solver: &mut Distance, visit: Visit<S>, out: &mut [f64]) -> Outcome {
        let target =
            self.distributions.row(if self.distributions.rows == 1 { 0 } else { visit.index });
        let (distance, gap) = match self.convex {
            true => solver.over_hull(visit.instance.matrix(), target, visit.watch)?,
            false => (Distance::over_members(visit.instance.matrix(), target, visit.watch)?, 0.0),
        };
        visit.findings.note_gap(gap);
        out[0] = distance;
        Ok(())
    }
}
