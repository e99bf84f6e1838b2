//! The matrix game of members against actions: the mixture whose best action pays least.
//!
//! Few actions matter, so the game starts from each member's best and adds others as they bind.

use super::simplex::{Problem, Simplex};
use super::{Bracket, normalise};
use crate::lanes::Matrix;
use crate::runtime::{Outcome, Watch};

/// Makes every payoff, and every difference of two, positive.
const SHIFT: f64 = 3.0;

#[derive(Default)]
pub struct Game {
    /// The mixture of members that gives the upper bound.
    pub weights: Vec<f64>,
    /// What the last mixture of actions pays under each member; it gives the lower bound.
    pub reply: Vec<f64>,
    actions: Vec<usize>,
    mixture: Vec<f64>,
    simplex: Simplex,
}

impl Game {
    /// Bounds on the least, over mixtures, of the best payoff. With `against`, each other action's
    /// payoff counts less that one's; there must then be two actions or more. Ends once the bounds
    /// are `enough`, or can be no better.
    pub fn solve(
        &mut self,
        payoffs: Matrix,
        against: Option<usize>,
        enough: impl Fn(Bracket) -> bool,
        watch: &Watch,
    ) -> Outcome<Bracket> {
        self.start(payoffs, against, watch)?;
        self.finish(payoffs, against, enough, watch)
    }

    /// As `solve`, from the actions that pay most under a good `guess`: two for each member, of
    /// which there must be as many.
    #[inline(always)]
    pub fn solve_near(
        &mut self,
        payoffs: Matrix,
        against: usize,
        guess: &[f64],
        enough: impl Fn(Bracket) -> bool,
        watch: &Watch,
    ) -> Outcome<Bracket> {
        let count = 2 * payoffs.rows;
        self.actions.clear();
        self.actions.extend((0..against).chain(against + 1..payoffs.columns));
        self.actions.select_nth_unstable_by(count - 1, |&a, &b| guess[b].total_cmp(&guess[a]));
        self.actions.truncate(count);
        self.finish(payoffs, Some(against), enough, watch)
    }

    #[inline(always)]
    fn finish(
        &mut self,
        payoffs: Matrix,
        against: Option<usize>,
        enough: impl Fn(Bracket) -> bool,
        watch: &Watch,
    ) -> Outcome<Bracket> {
        let (mut bracket, mut precisely) = (Bracket::ANY, false);
        loop {
            let known = self.actions.len();
            self.play(payoffs, against, precisely, &mut bracket, watch)?;
            if enough(bracket) || precisely && self.actions.len() == known {
                return Ok(bracket);
            }
            precisely |= self.actions.len() == known;
            // Each round starts afresh, so where most actions bind it is cheaper to take them all.
            if self.actions.len() > 16.max(payoffs.columns / 2) {
                self.actions.clear();
                self.actions.extend((0..payoffs.columns).filter(|&action| Some(action) != against));
            }
        }
    }

    fn start(&mut self, payoffs: Matrix, against: Option<usize>, watch: &Watch) -> Outcome {
        self.actions.clear();
        for member in 0..payoffs.rows {
            let (mut best, mut top) = (usize::from(against == Some(0)), f64::NEG_INFINITY);
            for (action, &payoff) in payoffs.row(member).iter().enumerate() {
                if payoff > top && Some(action) != against {
                    (best, top) = (action, payoff);
                }
            }
            if !self.actions.contains(&best) {
                self.actions.push(best);
            }
            watch.tick(payoffs.columns)?;
        }
        Ok(())
    }

    /// Solves the game on the present actions, tightens `bracket`, and adds those that bind.
    #[inline(always)]
    fn play(
        &mut self,
        payoffs: Matrix,
        against: Option<usize>,
        precisely: bool,
        bracket: &mut Bracket,
        watch: &Watch,
    ) -> Outcome {
        let base = |member| against.map_or(0.0, |action| payoffs.at(member, action));
        let problem = Problem {
            variables: payoffs.rows,
            rows: self.actions.len(),
            soft_rows: 0,
            entry: |member, row: usize| {
                payoffs.at(member, self.actions[row]) - base(member) + SHIFT
            },
            limit: |_| 1.0,
        };
        self.simplex.solve(&problem, precisely, watch)?;
        let Simplex { x: weights, prices, .. } = &mut self.simplex;
        normalise(weights);
        normalise(prices);

        self.reply.clear();
        for member in 0..payoffs.rows {
            let row = payoffs.row(member);
            self.reply.push(
                self.actions.iter().zip(&*prices).map(|(&action, price)| price * row[action]).sum(),
            );
            watch.tick(prices.len())?;
        }
        let lower = (0..payoffs.rows)
            .map(|member| self.reply[member] - base(member))
            .fold(f64::MAX, f64::min);
        bracket.lower = bracket.lower.max(lower);

        payoffs.mix(weights, &mut self.mixture, watch)?;
        let known =
            self.actions.iter().map(|&action| self.mixture[action]).fold(f64::MIN, f64::max);
        let mut top = known;
        for (action, &payoff) in self.mixture.iter().enumerate() {
            if payoff > known && Some(action) != against {
                top = top.max(payoff);
                self.actions.push(action);
            }
        }
        let upper = top - against.map_or(0.0, |action| self.mixture[action]);
        if upper < bracket.upper || bracket.upper.is_infinite() {
            bracket.upper = upper;
            self.weights.clone_from(weights);
        }
        Ok(())
    }
}
