//! Losses that charge an action: a cost matrix, or zero-one, where the actions are the classes.

use std::sync::Arc;

use super::{Farthest, Loss};
use crate::runtime::{Outcome, Stop, Watch};
use crate::simd::*;
use crate::solvers::{Optimum, Solvers, first_best};
use crate::tile::{Instance, Matrix};

/// The cost of each action under each class.
#[derive(Clone, Debug, PartialEq)]
pub struct Costs {
    /// −cost / `scale`, classes by actions: at this scale one threshold decides every tie.
    payoffs: Arc<[f64]>,
    actions: usize,
    scale: f64,
}

impl Costs {
    /// From finite costs in C order, actions by classes.
    pub fn new(costs: &[f64], classes: usize) -> Self {
        let actions = costs.len() / classes;
        let largest = costs.iter().fold(0.0, |largest: f64, cost| largest.max(cost.abs()));
        let scale = if largest > 0.0 { largest } else { 1.0 };
        let payoff = |at: usize| -costs[at % actions * classes + at / actions] / scale;
        Self { payoffs: (0..costs.len()).map(payoff).collect(), actions, scale }
    }

    pub fn actions(&self) -> usize {
        self.actions
    }
}

/// What each action is worth to each member: the negative expected cost, or without costs the
/// class's probability.
pub struct Payoffs {
    costs: Option<Costs>,
    values: Vec<f64>,
    mixture: Vec<f64>,
}

impl Payoffs {
    pub fn new(costs: Option<&Costs>) -> Self {
        Self { costs: costs.cloned(), values: Vec::new(), mixture: Vec::new() }
    }

    /// Members by actions, each within ±1.
    pub fn of<'a, S: Simd>(
        &'a mut self,
        instance: &'a Instance<S>,
        watch: &Watch,
    ) -> Outcome<Matrix<'a>> {
        let members = instance.matrix();
        let Some(costs) = &self.costs else { return Ok(members) };
        self.values.clear();
        self.values.try_reserve(members.rows * costs.actions).map_err(|_| Stop::OutOfMemory)?;
        for member in 0..members.rows {
            Matrix::new(&costs.payoffs, costs.actions).mix(
                members.row(member),
                &mut self.mixture,
                watch,
            )?;
            self.values.extend(&self.mixture);
        }
        Ok(Matrix::new(&self.values, costs.actions))
    }

    fn scale(&self) -> f64 {
        self.costs.as_ref().map_or(1.0, |costs| costs.scale)
    }

    /// The entropy of a distribution whose best action pays `payoff`.
    fn entropy(costs: Option<&Costs>, payoff: f64) -> f64 {
        costs.map_or(1.0 - payoff, |costs| 0.0 - payoff * costs.scale)
    }
}

impl<S: Simd> Loss<Wide<S>> for Payoffs {
    fn entropies(&mut self, instance: &Instance<S>, out: &mut [Wide<S>], watch: &Watch) -> Outcome {
        let payoffs = self.of(instance, watch)?;
        for (member, best) in out.iter_mut().enumerate() {
            best[0] = payoffs.row(member).iter().copied().fold(f64::MIN, f64::max);
            watch.tick(payoffs.columns)?;
        }
        for best in out {
            *best = best.like(Self::entropy(self.costs.as_ref(), best[0]));
        }
        Ok(())
    }

    fn epistemic_needs_entropies(&self) -> bool {
        false
    }

    fn epistemic(
        &mut self,
        instance: &Instance<S>,
        _: &[Wide<S>],
        _: bool,
        _: &Watch,
    ) -> Outcome<(Wide<S>, u64)> {
        Ok((instance.shape.all(0.0), 1))
    }

    fn peaks_between_members(&mut self, _: &Instance<S>, _: &[Wide<S>], _: &Watch) -> Outcome<u64> {
        Ok(1)
    }

    fn farthest(
        &mut self,
        instance: &Instance<S>,
        hull: bool,
        solvers: &mut Solvers<S>,
        watch: &Watch,
    ) -> Outcome<Farthest> {
        let scale = self.scale();
        let regret = solvers.choices.largest_regret(self.of(instance, watch)?, hull, watch)?;
        Ok(Farthest {
            value: regret.value * scale,
            truth: regret.truth,
            prediction: regret.chooser,
            action: Some(regret.action),
            gap: regret.doubt * scale,
        })
    }

    fn peak<'s>(
        &mut self,
        instance: &Instance<S>,
        _: usize,
        solvers: &'s mut Solvers<S>,
        watch: &Watch,
    ) -> Outcome<Optimum<'s>> {
        let scale = self.scale();
        let goal = (1e-11 / scale.max(1.0)).max(1e-14);
        let game = &mut solvers.game;
        let bracket = game.solve(self.of(instance, watch)?, None, |b| b.width() <= goal, watch)?;
        let value = Self::entropy(self.costs.as_ref(), bracket.upper);
        Ok(Optimum::new(value, bracket.width() * scale, &game.weights))
    }

    fn action(
        &mut self,
        instance: &Instance<S>,
        weights: &[f64],
        watch: &Watch,
    ) -> Outcome<Option<usize>> {
        let mut mixture = std::mem::take(&mut self.mixture);
        self.of(instance, watch)?.mix(weights, &mut mixture, watch)?;
        let action = first_best(&mixture);
        self.mixture = mixture;
        Ok(Some(action))
    }
}
