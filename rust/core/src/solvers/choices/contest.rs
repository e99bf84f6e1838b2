//! Which of some actions are on top for a mixture of members.
//!
//! An action is, if its slack can be taken up on the members' polytope. All actions share that,
//! so each walk starts where the last ended, and each vertex admits every action that is tight
//! there. A verdict stands only if the payoffs themselves bear it out.

use super::TIE;
use super::rivals::Rivals;
use crate::lanes::{Matrix, Panel, Shape};
use crate::runtime::{Outcome, Watch};
use crate::simd::*;
use crate::solvers::in_lanes::Polytope;
use crate::solvers::{Game, Hull, normalise, reset};

pub struct Contest<S: Simd> {
    simd: S,
    /// The actions that take part. No other is above them all for any mixture.
    pub actions: Vec<usize>,
    /// Which of them have been seen on top.
    pub admitted: Vec<bool>,
    /// The mixture that put the last action on top.
    pub weights: Vec<f64>,
    pub rivals: Rivals,
    /// Members by `actions`.
    payoffs: Panel<Wide<S>>,
    /// By member: the offset and the factor that bring its payoffs into (0, 1]. Neither changes
    /// which actions can be on top.
    units: Vec<(f64, f64)>,
    polytope: Polytope<Wide<S>>,
    mixture: Vec<Wide<S>>,
    rival: Vec<f64>,
    game: Game,
}

impl<S: Simd> Contest<S> {
    pub fn new(simd: S) -> Self {
        let (actions, admitted, weights, rivals, units, mixture, rival, game) = Default::default();
        let (payoffs, polytope) = (Panel::empty(), Polytope::new(simd));
        Self {
            simd,
            actions,
            admitted,
            weights,
            rivals,
            payoffs,
            units,
            polytope,
            mixture,
            rival,
            game,
        }
    }

    /// Opens a contest among those `candidates` that it cannot rule out on the way. Many are taken
    /// in rounds, the strongest first, so that the polytope has few more faces than it needs.
    pub fn open(&mut self, payoffs: Matrix, candidates: &[usize], watch: &Watch) -> Outcome {
        self.rivals.restart(payoffs, candidates);
        self.actions.clear();
        let mut waiting = candidates;
        loop {
            let known = self.actions.len();
            let full = known + round_size(payoffs).max(known / 2);
            while self.actions.len() < full
                && let Some(&action) = waiting.split_off_first()
            {
                if known == 0 || !self.rivals.beat(payoffs, action, watch)? {
                    self.actions.push(action);
                }
            }
            self.load(self.simd, payoffs, watch)?;
            if waiting.is_empty() {
                return Ok(());
            }
            let mut kept = known;
            for position in known..self.actions.len() {
                if self.admitted[position] || self.decide(position, watch)? != Some(false) {
                    self.rivals.add(payoffs.column(self.actions[position]));
                    self.actions.swap(kept, position);
                    kept += 1;
                }
            }
            self.actions.truncate(kept);
        }
    }

    #[simd]
    fn load(&mut self, simd: S, payoffs: Matrix, watch: &Watch) -> Outcome {
        let last = self.actions.len() - 1;
        self.payoffs.reshape(simd, payoffs.rows, last / 4 + 1, watch)?;
        self.units.clear();
        for member in 0..payoffs.rows {
            let (row, mut least, mut most) =
                (payoffs.row(member), Wide::all(simd, f64::MAX), Wide::all(simd, f64::MIN));
            for (d, out) in self.payoffs.row_mut(member).iter_mut().enumerate() {
                *out = Wide::from_fn(simd, |lane| row[self.actions[last.min(4 * d + lane)]]);
                (least, most) = (least.min(*out), most.max(*out));
            }
            let range = (most.reduce_max() - least.reduce_min()).max(TIE);
            self.units.push((least.reduce_min() - 0.125 * range, 1.0 / (1.125 * range)));
            watch.tick(last)?;
        }
        reset(&mut self.admitted, last + 1, false);
        self.mixture.resize(last / 4 + 1, Wide::all(simd, 0.0));
        self.restart(simd, watch)
    }

    #[simd]
    fn restart(&mut self, simd: S, watch: &Watch) -> Outcome {
        let Self { payoffs, units, polytope, .. } = self;
        let shape = Shape::new(simd, payoffs.count(), self.actions.len(), true);
        inlined!(polytope.load(&shape, watch, |member, d| {
            (payoffs.row(member)[d] - units[member].0) * units[member].1
        }))
    }

    /// Whether some mixture has no action above the one at `position`; `None` if none can tell.
    pub fn decide(&mut self, position: usize, watch: &Watch) -> Outcome<Option<bool>> {
        if self.rivals.beat(self.payoffs.matrix(self.actions.len()), position, watch)? {
            return Ok(Some(false));
        }
        if let Some(on_top) = self.walk(self.simd, position, watch)? {
            return Ok(Some(on_top));
        }
        // Rounding has gathered in the tableau, or the action is near a tie.
        self.restart(self.simd, watch)?;
        let lead = self.game.solve(
            self.payoffs.matrix(self.actions.len()),
            Some(position),
            |lead| lead.upper <= TIE || lead.lower > TIE,
            watch,
        )?;
        if lead.lower > TIE {
            self.rivals.add(self.game.reply.iter().copied());
            return Ok(Some(false));
        }
        self.weights.clone_from(&self.game.weights);
        // A lead of exactly the threshold, give or take rounding, is a tie.
        Ok((lead.upper <= 1.01 * TIE).then_some(true))
    }

    #[simd]
    fn walk(&mut self, simd: S, position: usize, watch: &Watch) -> Outcome<Option<bool>> {
        let Self { polytope, weights, mixture, rival, .. } = self;
        let hull = Hull::new(simd, self.actions.len(), self.payoffs.vectors());
        let payoffs = hull.matrix();
        polytope.aim_at(position);
        polytope.climb(simd, SimdMask::splat(simd, true), watch)?;

        weights.clear();
        weights.extend(
            self.units.iter().enumerate().map(|(member, unit)| polytope.amount(member, 0) * unit.1),
        );
        normalise(weights);
        hull.mix(weights, mixture, watch)?;
        let top = crate::lanes::largest(mixture).reduce_max();
        let mixture = Matrix::of_vectors(mixture, payoffs.columns).row(0);
        for (admitted, payoff) in self.admitted.iter_mut().zip(mixture) {
            *admitted |= top - payoff <= TIE;
        }
        if top - mixture[position] <= TIE {
            return Ok(Some(true));
        }

        reset(rival, payoffs.rows, 0.0);
        let total: f64 = polytope.prices(0).map(|(_, price)| price).sum();
        for (action, price) in polytope.prices(0) {
            let share = price / total;
            rival
                .iter_mut()
                .zip(payoffs.column(action))
                .for_each(|(sum, payoff)| *sum += share * payoff);
        }
        let beats = total > 0.0
            && rival.iter().zip(payoffs.column(position)).all(|(its, own)| its - own > TIE);
        if beats {
            self.rivals.add(rival.iter().copied());
        }
        Ok(beats.then_some(false))
    }
}

/// How many actions a round takes in. With more members, fewer can be ruled out.
pub fn round_size(payoffs: Matrix) -> usize {
    (32 * payoffs.rows).max(256)
}
