//! One instance on its way through the solvers.

use super::tile::Instance;
use crate::runtime::{Outcome, Watch};
use crate::simd::Simd;
use crate::solvers::{Choices, Game, LeastNorm, MaxEntropy, Precision, Shortest};

/// One thread's solvers. They keep their scratch, so an instance costs no allocation.
pub struct Solvers<S: Simd> {
    pub precision: Precision,
    pub max_entropy: MaxEntropy<S>,
    pub game: Game,
    pub choices: Choices,
    least_norm: LeastNorm<S>,
}

impl<S: Simd> Solvers<S> {
    pub fn new(precision: Precision) -> Self {
        let (game, choices) = Default::default();
        Self {
            precision,
            max_entropy: MaxEntropy::new(),
            least_norm: LeastNorm::new(),
            game,
            choices,
        }
    }
}

/// An instance, and what its losses share of the solving.
pub struct Case<'a, S: Simd> {
    pub instance: &'a Instance<S>,
    pub solvers: &'a mut Solvers<S>,
    shortest: Option<(f64, f64)>,
}

impl<'a, S: Simd> Case<'a, S> {
    pub fn new(instance: &'a Instance<S>, solvers: &'a mut Solvers<S>) -> Self {
        Self { instance, solvers, shortest: None }
    }

    /// The point of least norm, found once.
    pub fn shortest(&mut self, watch: &Watch) -> Outcome<Shortest<'_>> {
        let solver = &mut self.solvers.least_norm;
        let (squared_norm, slack) = match self.shortest {
            Some(known) => known,
            None => {
                let point = solver.solve(self.instance.hull(), watch)?;
                *self.shortest.insert((point.squared_norm, point.slack))
            }
        };
        Ok(Shortest { squared_norm, slack, weights: &solver.weights })
    }
}
