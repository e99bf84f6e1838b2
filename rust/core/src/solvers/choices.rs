//! Which actions a credal set can favour, from each member's payoffs.

use super::game::Game;
use super::{argmax, reset};
use crate::lanes::Matrix;
use crate::runtime::{Outcome, Watch};

/// One payoff is above another only by more than this.
pub const TIE: f64 = 1e-12;

/// Rivals are tried before each game, so there must not be so many that they cost more.
const MOST_RIVALS: usize = 32;

/// The first action that no other is above.
pub fn first_best(payoffs: &[f64]) -> usize {
    let top = payoffs[argmax(payoffs)];
    payoffs.iter().position(|payoff| top - payoff <= TIE).unwrap_or(0)
}

pub struct Regret {
    pub value: f64,
    pub action: usize,
    /// The member that regrets `action` most.
    pub truth: usize,
    /// A member that takes it, or else [`Choices::weights`] does.
    pub chooser: Option<usize>,
    /// How much larger the value is if an undecided action can be on top.
    pub doubt: f64,
}

#[derive(Default)]
pub struct Choices {
    /// By member.
    tops: Vec<f64>,
    /// By action: the most and the least that it lies below a member's top, and its extremes.
    regrets: Vec<f64>,
    shortfalls: Vec<f64>,
    lowers: Vec<f64>,
    uppers: Vec<f64>,
    highest_lower: f64,
    /// Actions, or mixtures of them, that may beat another outright: a payoff per member each.
    rivals: Vec<f64>,
    candidates: Vec<usize>,
    game: Game,
}

impl Choices {
    /// The mixture found by the last game that put an action on top.
    pub fn weights(&self) -> &[f64] {
        &self.game.weights
    }

    /// Must precede the questions about single actions.
    pub fn survey(&mut self, payoffs: Matrix, watch: &Watch) -> Outcome {
        let actions = payoffs.columns;
        self.tops.clear();
        self.rivals.clear();
        self.candidates.clear();
        reset(&mut self.regrets, actions, 0.0);
        reset(&mut self.shortfalls, actions, f64::MAX);
        reset(&mut self.lowers, actions, f64::MAX);
        reset(&mut self.uppers, actions, f64::MIN);
        let (regrets, shortfalls) = (&mut self.regrets[..actions], &mut self.shortfalls[..actions]);
        let (lowers, uppers) = (&mut self.lowers[..actions], &mut self.uppers[..actions]);
        // Unlike `f64::max`, these are one instruction.
        let (max, min) = (
            |a: f64, b: f64| if a > b { a } else { b },
            |a: f64, b: f64| if a < b { a } else { b },
        );
        for member in 0..payoffs.rows {
            let row = &payoffs.row(member)[..actions];
            let top = row.iter().copied().fold(f64::MIN, max);
            self.tops.push(top);
            for action in 0..actions {
                regrets[action] = max(regrets[action], top - row[action]);
                shortfalls[action] = min(shortfalls[action], top - row[action]);
                lowers[action] = min(lowers[action], row[action]);
                uppers[action] = max(uppers[action], row[action]);
            }
            watch.tick(actions)?;
        }
        self.highest_lower = lowers.iter().copied().fold(f64::MIN, max);
        Ok(())
    }

    /// Its upper payoff reaches every action's lower payoff.
    pub fn overlaps_every_interval(&self, action: usize) -> bool {
        self.highest_lower - self.uppers[action] <= TIE
    }

    pub fn tops_a_member(&self, action: usize) -> bool {
        self.shortfalls[action] <= TIE
    }

    /// No one action is above it under every member.
    pub fn is_maximal(&mut self, payoffs: Matrix, action: usize, watch: &Watch) -> Outcome<bool> {
        if self.tops_a_member(action) || !self.overlaps_every_interval(action) {
            return Ok(self.tops_a_member(action));
        }
        if self.candidates.is_empty() {
            // Whatever beats an action is, or is beaten by, one of these. The strong come first.
            let mut candidates = std::mem::take(&mut self.candidates);
            candidates
                .extend((0..payoffs.columns).filter(|&other| self.overlaps_every_interval(other)));
            candidates.sort_unstable_by(|&a, &b| self.lowers[b].total_cmp(&self.lowers[a]));
            self.candidates = candidates;
        }
        for &other in
            self.candidates.iter().take_while(|&&other| self.lowers[other] > self.lowers[action])
        {
            if (0..payoffs.rows)
                .all(|member| payoffs.at(member, other) - payoffs.at(member, action) > TIE)
            {
                return Ok(false);
            }
            watch.tick(payoffs.rows)?;
        }
        Ok(true)
    }

    /// Whether some mixture has no action above it; `None` if the game cannot tell.
    pub fn tops_a_mixture(
        &mut self,
        payoffs: Matrix,
        action: usize,
        watch: &Watch,
    ) -> Outcome<Option<bool>> {
        if self.tops_a_member(action) || !self.overlaps_every_interval(action) {
            return Ok(Some(self.tops_a_member(action)));
        }
        let members = payoffs.rows;
        if self.rivals.is_empty() {
            let tops = (0..payoffs.columns).filter(|&other| self.shortfalls[other] <= TIE);
            for other in tops.take(MOST_RIVALS / 2) {
                self.rivals.extend((0..members).map(|member| payoffs.at(member, other)));
            }
        }
        watch.tick(self.rivals.len())?;
        let beats = |rival: &[f64]| {
            (0..members).all(|member| rival[member] - payoffs.at(member, action) > TIE)
        };
        if self.rivals.chunks_exact(members).any(beats) {
            return Ok(Some(false));
        }
        let lead = self.game.solve(
            payoffs,
            Some(action),
            |lead| lead.upper <= TIE || lead.lower > TIE,
            watch,
        )?;
        if lead.lower > TIE {
            if self.rivals.len() == MOST_RIVALS * members {
                self.rivals.drain(MOST_RIVALS / 2 * members..(MOST_RIVALS / 2 + 1) * members);
            }
            self.rivals.extend(&self.game.reply);
            return Ok(Some(false));
        }
        // A lead of exactly the threshold, give or take rounding, is a tie.
        Ok((lead.upper <= 1.01 * TIE).then_some(true))
    }

    /// The largest regret of an action that is on top for a member or, in the `hull`, a mixture.
    pub fn largest_regret(
        &mut self,
        payoffs: Matrix,
        hull: bool,
        watch: &Watch,
    ) -> Outcome<Regret> {
        self.survey(payoffs, watch)?;
        let by_regret =
            |a: &usize, b: &usize| self.regrets[*a].total_cmp(&self.regrets[*b]).then(b.cmp(a));
        let mut action =
            (0..payoffs.columns).filter(|&a| self.tops_a_member(a)).max_by(by_regret).unwrap_or(0);
        let mut undecided = 0.0;
        if hull {
            let mut candidates = std::mem::take(&mut self.candidates);
            let promising = |&other: &usize| {
                self.regrets[other] > self.regrets[action] && self.overlaps_every_interval(other)
            };
            candidates.extend((0..payoffs.columns).filter(promising));
            candidates.sort_unstable_by(|&a, &b| self.regrets[b].total_cmp(&self.regrets[a]));
            for &candidate in &candidates {
                match self.tops_a_mixture(payoffs, candidate, watch)? {
                    Some(true) => {
                        action = candidate;
                        break;
                    }
                    Some(false) => {}
                    None => undecided = self.regrets[candidate].max(undecided),
                }
            }
            self.candidates = candidates;
        }
        let value = self.regrets[action];
        let behind = |member: usize| self.tops[member] - payoffs.at(member, action);
        Ok(Regret {
            value: if value > TIE { value } else { 0.0 },
            action,
            truth: (0..payoffs.rows).position(|member| behind(member) == value).unwrap_or(0),
            chooser: (0..payoffs.rows).position(|member| behind(member) <= TIE),
            doubt: (undecided - value).max(0.0),
        })
    }
}
