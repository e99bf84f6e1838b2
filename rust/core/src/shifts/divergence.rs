//! The largest divergence, by the method that suits each loss.

use super::member::Member;
use super::solver::Solver;
use super::zero_one;
use crate::loss::Loss;
use crate::runtime::{Outcome, Watch};
use crate::simd::Simd;

pub struct Farthest {
    pub value: f64,
    pub gap: f64,
    pub truth: Member,
    pub action: Option<usize>,
}

impl<S: Simd> Solver<S> {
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
