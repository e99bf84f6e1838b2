//! A tile, or one instance, on its way through the solvers.

use super::tile::{Instance, Tile};
use crate::runtime::{Outcome, Watch};
use crate::simd::*;
use crate::solvers::in_lanes::{Certified, LowestTop, Newton};
use crate::solvers::{Choices, Game, LeastNorm, MaxEntropy, Precision, Shortest};

/// One thread's solvers. They keep their scratch, so an instance costs no allocation.
pub struct Solvers<S: Simd> {
    pub precision: Precision,
    pub max_entropy: MaxEntropy<S>,
    pub game: Game,
    pub choices: Choices<S>,
    least_norm: LeastNorm<S>,
}

impl<S: Simd> Solvers<S> {
    pub fn new(simd: S, precision: Precision) -> Self {
        let (game, choices) = (Game::default(), Choices::new(simd));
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

/// One thread's solvers for whole tiles.
pub struct TileSolvers<V: Vector> {
    pub newton: Newton<V>,
    pub lowest_top: LowestTop<V>,
}

impl<V: Vector> TileSolvers<V> {
    pub fn new(simd: V::Simd) -> Self {
        Self { newton: Newton::new(simd), lowest_top: LowestTop::new(simd) }
    }
}

/// A tile, and what its losses share of the solving.
pub struct TileCase<'a, V: Vector> {
    pub tile: &'a Tile<V>,
    pub solvers: &'a mut TileSolvers<V>,
    shortest: Option<Certified<V>>,
}

impl<'a, V: Vector> TileCase<'a, V> {
    pub fn new(tile: &'a Tile<V>, solvers: &'a mut TileSolvers<V>) -> Self {
        Self { tile, solvers, shortest: None }
    }

    /// The least squared norm, found once.
    pub fn shortest(&mut self, watch: &Watch) -> Outcome<Certified<V>> {
        if let Some(known) = self.shortest {
            return Ok(known);
        }
        let Tile { shape, probabilities, .. } = self.tile;
        Ok(*self.shortest.insert(self.solvers.newton.least_norm(shape, probabilities, watch)?))
    }
}
