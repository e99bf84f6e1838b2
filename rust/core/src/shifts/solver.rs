//! One thread's scratch, and the method that each loss takes to each extreme.

use super::distance::Distance;
use super::norms::{Norm, Squares};
use super::pairs::PairSearch;
use super::payoffs::PayoffTable;
use super::peak::{Evenness, Peak};
use super::points::Mixture;
use super::polytope::Polytope;
use super::quads::{Highest, PerClass};
use super::search::SHORTFALL;
use super::set::{DOWN, Member, ShiftedSet, UP};
use super::smoothed_log::SmoothedLog;
use super::staircase::Staircase;
use super::terms::Pairs;
use super::{log, smoothed_log, zero_one};
use crate::input::{Batch, RawRows};
use crate::loss::{Costs, Loss};
use crate::runtime::{Outcome, Watch};
use crate::simd::*;
use crate::solvers::{Choices, Game, Optimum};

/// A member whose slack is below this is taken for the peak.
const SETTLED: f64 = 2e-12;

pub struct Solver<S: Simd> {
    pub simd: S,
    raw: RawRows<S>,
    pub set: ShiftedSet,
    /// The mixture that the last search found, if it was asked for.
    pub mixture: Mixture,
    /// The classes that are on top somewhere, but for the centre's top class.
    pub rivals: Vec<usize>,
    pub polytope: Polytope,
    pub staircase: Staircase,
    pub table: PayoffTable,
    pub choices: Choices<S>,
    pub distance: Distance,
    pub numbers: Vec<f64>,
    pub ceilings: Vec<(f64, f64)>,
    point: Vec<f64>,
    entropies: [PerClass; 2],
    pairs: Pairs<S>,
    search: PairSearch,
    smoothed_log: SmoothedLog<S>,
    peak: Peak,
    game: Game,
    known: Known,
}

/// What has been worked out for this instance.
#[derive(Default)]
struct Known {
    polytope: bool,
    staircase: bool,
    shortest: Option<Evenness>,
}

pub struct Farthest {
    pub value: f64,
    pub gap: f64,
    pub truth: Member,
    pub action: Option<usize>,
}

fn norm_of(loss: &Loss) -> Norm {
    if matches!(loss, Loss::Brier) { Norm::Brier } else { Norm::Spherical }
}

fn entropy_of(costs: &Costs, payoffs: &[f64]) -> f64 {
    0.0 - costs.scale() * payoffs.iter().copied().fold(f64::MIN, f64::max)
}

/// The lowest and the highest of the members' values, each with its member's position.
#[simd]
fn range_of<S: Simd>(simd: S, set: &ShiftedSet, values: &[PerClass; 2]) -> [(f64, usize); 2] {
    let (mut lowest, mut highest) = (Highest::new(simd), Highest::new(simd));
    for side in [DOWN, UP] {
        for quad in 0..set.quads {
            let (values, positions) =
                (values[side].quad(simd, quad), set.positions(simd, side, quad));
            lowest.see(positions, set.only_real(quad, -values));
            highest.see(positions, set.only_real(quad, values));
        }
    }
    let (negative, position) = lowest.found();
    [(-negative, position), highest.found()]
}

impl<S: Simd> Solver<S> {
    pub fn new(simd: S, batch: &Batch, watch: &Watch) -> Outcome<Self> {
        let classes = batch.classes;
        Ok(Self {
            simd,
            raw: RawRows::new(simd, batch, watch)?,
            set: ShiftedSet::new(batch),
            mixture: Vec::new(),
            ceilings: Vec::new(),
            polytope: Polytope::new(classes),
            staircase: Staircase::default(),
            table: PayoffTable::default(),
            choices: Choices::new(simd),
            distance: Distance::default(),
            numbers: Vec::new(),
            rivals: Vec::new(),
            point: vec![0.0; classes],
            entropies: PerClass::both(classes),
            pairs: Pairs::new(simd, classes),
            search: PairSearch::new(classes),
            smoothed_log: SmoothedLog::new(),
            peak: Peak::new(classes),
            game: Game::default(),
            known: Known::default(),
        })
    }

    /// Reads an instance, and says whether it is valid.
    pub fn read(&mut self, batch: &Batch, index: usize, watch: &Watch) -> Outcome<bool> {
        self.known = Known::default();
        self.raw.read(batch, index, watch)?;
        self.set.load(self.simd, &self.raw, watch)
    }

    pub fn need_polytope(&mut self) {
        if !std::mem::replace(&mut self.known.polytope, true) {
            self.polytope.load(self.simd, &self.set);
        }
    }

    fn need_staircase(&mut self) {
        self.need_polytope();
        if !std::mem::replace(&mut self.known.staircase, true) {
            self.staircase.build(&self.set, &self.polytope);
        }
    }

    /// Must precede a loss's extremes: with `entropies` for those of entropy, and with `pairs` for
    /// the divergence.
    pub fn prepare(&mut self, loss: &Loss, entropies: bool, pairs: bool, watch: &Watch) -> Outcome {
        let (simd, set, out) = (self.simd, &self.set, &mut self.entropies);
        match loss {
            Loss::Log if set.floor > 0.0 => {
                self.smoothed_log.fill(simd, set, out, &mut self.pairs, watch)?
            }
            Loss::Log => {
                entropies.then(|| log::fill_entropies(simd, set, out));
                pairs.then(|| log::fill_pairs(simd, set, &mut self.pairs));
            }
            Loss::Brier | Loss::Spherical => {
                let squares = Squares::of(simd, set);
                entropies.then(|| squares.fill_entropies(simd, set, norm_of(loss), out));
                pairs.then(|| squares.fill_pairs(simd, set, norm_of(loss), &mut self.pairs));
            }
            Loss::ZeroOne if entropies => zero_one::fill_entropies(simd, set, out),
            Loss::ZeroOne => {}
            Loss::Costs(costs) => {
                self.table.fill(set, Some(costs), watch)?;
                for (row, member) in set.members().enumerate() {
                    out[member.side][member.class] =
                        entropy_of(costs, self.table.matrix().row(row));
                    watch.tick(self.table.matrix().columns)?;
                }
            }
        }
        Ok(())
    }

    /// The lowest and the highest entropy of a member.
    pub fn entropy_range(&self, loss: &Loss) -> [(f64, Member); 2] {
        let range = range_of(self.simd, &self.set, &self.entropies);
        range.map(|(entropy, at)| (entropy.max(loss.least_entropy()), self.set.member(at)))
    }

    pub fn centre_entropy(&mut self, loss: &Loss, watch: &Watch) -> Outcome<f64> {
        let (simd, set) = (self.simd, &self.set);
        let entropy = match loss {
            Loss::Log if set.floor > 0.0 => smoothed_log::centre_entropy(simd, set, watch)?,
            Loss::Log => log::centre_entropy(simd, set),
            Loss::Brier | Loss::Spherical => norm_of(loss).entropy(Squares::of(simd, set).smoothed),
            Loss::ZeroOne => set.kept * set.rest + set.floor * (set.classes - 1) as f64,
            Loss::Costs(costs) => entropy_of(costs, self.payoffs_of_centre(Some(costs), watch)?),
        };
        Ok(entropy.max(loss.least_entropy()))
    }

    /// What each action is worth to the centre.
    pub fn payoffs_of_centre(&mut self, costs: Option<&Costs>, watch: &Watch) -> Outcome<&[f64]> {
        self.set.write_centre(&mut self.point);
        self.payoffs_of_point(costs, watch)
    }

    pub fn payoffs_of_mixture(&mut self, costs: Option<&Costs>, watch: &Watch) -> Outcome<&[f64]> {
        self.set.write_mixture(&self.mixture, &mut self.point);
        self.payoffs_of_point(costs, watch)
    }

    fn payoffs_of_point(&mut self, costs: Option<&Costs>, watch: &Watch) -> Outcome<&[f64]> {
        let Some(costs) = costs else { return Ok(&self.point) };
        costs.payoffs().mix(&self.point, &mut self.numbers, watch)?;
        Ok(&self.numbers)
    }

    /// The hull's highest entropy, from that of its members. With `witness`, sets `mixture` to it.
    pub fn peak(
        &mut self,
        loss: &Loss,
        best: (f64, Member),
        witness: bool,
        watch: &Watch,
    ) -> Outcome<Optimum<'static>> {
        self.mixture.clear();
        self.mixture.push((best.1, 1.0));
        let (value, gap) = match loss {
            Loss::Log => {
                let (even, moved) = self.most_even(true, watch)?;
                (if moved { -even.product } else { best.0 }, even.slack)
            }
            Loss::Brier | Loss::Spherical => {
                let even = match self.known.shortest {
                    Some(even) => even,
                    None => self.most_even(false, watch)?.0,
                };
                self.known.shortest = Some(even);
                let slope =
                    if matches!(loss, Loss::Brier) { 2.0 } else { 1.0 / even.product.sqrt() };
                (norm_of(loss).entropy(even.product), slope * even.slack)
            }
            Loss::ZeroOne if zero_one::peaks_at_a_member(self.simd, &self.set) => (best.0, 0.0),
            Loss::ZeroOne => {
                self.need_staircase();
                let mixture = witness.then_some(&mut self.mixture);
                let top = self.staircase.flatten(&self.set, &self.polytope, mixture, watch)?;
                (1.0 - self.set.smooth(top), SHORTFALL)
            }
            Loss::Costs(costs) => {
                let goal = (1e-11 / costs.scale().max(1.0)).max(1e-14);
                let bracket =
                    self.game.solve(self.table.matrix(), None, |b| b.width() <= goal, watch)?;
                self.set.gather_mixture(&self.game.weights, &mut self.mixture);
                (entropy_of(costs, &[bracket.upper]), bracket.width() * costs.scale())
            }
        };
        Ok(Optimum::new(value.max(best.0), gap, &[]))
    }

    /// Starts from the member in `mixture`, and says whether it had to move on.
    fn most_even(&mut self, logarithmic: bool, watch: &Watch) -> Outcome<(Evenness, bool)> {
        let start = self.peak.judge(self.simd, &self.set, logarithmic, &self.mixture);
        if start.slack <= SETTLED {
            return Ok((start, false));
        }
        self.need_polytope();
        let (hull, goal) = ((&self.set, &self.polytope), (logarithmic, start.product));
        Ok((self.peak.climb(self.simd, hull, goal, &mut self.mixture, watch)?, true))
    }

    /// The largest divergence. With `witness`, sets `mixture` to its prediction.
    pub fn farthest(
        &mut self,
        loss: &Loss,
        hull: bool,
        witness: bool,
        watch: &Watch,
    ) -> Outcome<Farthest> {
        self.mixture.clear();
        match loss {
            Loss::Log | Loss::Brier | Loss::Spherical => {
                let (value, truth) =
                    self.search.largest(self.simd, &self.set, &self.pairs, watch)?;
                if witness {
                    let farthest = self.pairs.farthest_from(self.simd, &self.set, truth);
                    self.mixture.push((if value > 0.0 { farthest } else { truth }, 1.0));
                }
                Ok(Farthest { value, gap: 0.0, truth, action: None })
            }
            Loss::ZeroOne if self.find_rivals(hull) => {
                let (set, mixture) = (&self.set, &mut self.mixture);
                let (value, class, truth) = zero_one::largest_regret(self.simd, set, &self.rivals);
                match witness.then(|| zero_one::most_behind(self.simd, set, class, -1.0)) {
                    Some((behind, _)) if behind > set.tie() && self.known.staircase => {
                        self.staircase.lift(set, &self.polytope, class, mixture);
                    }
                    Some((_, member)) => mixture.push((member, 1.0)),
                    None => {}
                }
                Ok(Farthest { value, gap: 0.0, truth, action: Some(class) })
            }
            Loss::ZeroOne => {
                self.table.fill(&self.set, None, watch)?;
                self.regret_in_table(1.0, hull, watch)
            }
            Loss::Costs(costs) => self.regret_in_table(costs.scale(), hull, watch),
        }
    }

    fn regret_in_table(&mut self, scale: f64, hull: bool, watch: &Watch) -> Outcome<Farthest> {
        let regret = self.choices.largest_regret(self.table.matrix(), hull, watch)?;
        match regret.chooser {
            Some(row) => self.mixture.push((self.set.member(row), 1.0)),
            None => self.set.gather_mixture(self.choices.weights(), &mut self.mixture),
        }
        let (truth, action) = (self.set.member(regret.truth), Some(regret.action));
        Ok(Farthest { value: regret.value * scale, gap: regret.doubt * scale, truth, action })
    }

    /// Fills `rivals`, unless a near tie needs the general method.
    pub fn find_rivals(&mut self, hull: bool) -> bool {
        zero_one::rivals_among_members(self.simd, &self.set, &mut self.rivals);
        // If the members agree on their top class, so does every mixture.
        if !hull || self.rivals.is_empty() || self.rivals.len() + 1 == self.set.classes {
            return true;
        }
        self.need_staircase();
        self.staircase.add_rivals(&self.set, &self.polytope, &mut self.rivals).is_some()
    }
}
