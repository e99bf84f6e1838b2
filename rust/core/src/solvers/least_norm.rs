//! The hull's point of least norm, where Brier and spherical entropy both peak.

use super::quadratic::{Model, Quadratic};
use super::{Hull, argmax, dot, normalise, reset};
use crate::runtime::{Outcome, Watch};
use crate::simd::*;

/// One round solves the problem; further ones only remove rounding.
const MOST_ROUNDS: usize = 8;

pub struct Shortest<'a> {
    pub squared_norm: f64,
    /// ‖q‖² − min_m θ_m · q, which is 0 at the optimum.
    pub slack: f64,
    pub weights: &'a [f64],
}

pub struct LeastNorm<S: Simd> {
    /// The mixture found last.
    pub weights: Vec<f64>,
    gradient: Vec<f64>,
    point: Vec<Wide<S>>,
    ones: Vec<Wide<S>>,
    quadratic: Quadratic<S>,
}

impl<S: Simd> LeastNorm<S> {
    pub fn new() -> Self {
        let (weights, gradient, point, ones) = Default::default();
        Self { weights, gradient, point, ones, quadratic: Quadratic::new() }
    }

    pub fn solve(&mut self, hull: Hull<S>, watch: &Watch) -> Outcome<Shortest<'_>> {
        let (squared_norm, slack) = self.descend(hull, watch)?;
        Ok(Shortest { squared_norm, slack, weights: &self.weights })
    }

    #[simd]
    fn descend(&mut self, hull: Hull<S>, watch: &Watch) -> Outcome<(f64, f64)> {
        let shape = &hull.shape;
        self.point.resize(shape.depth, shape.all(0.0));
        self.ones.resize(shape.depth, shape.all(1.0));
        self.gradient.resize(shape.members, 0.0);
        for member in 0..shape.members {
            let row = hull.row(member);
            let mut sum = shape.all(0.0);
            for &value in row {
                sum = value.mul_add(value, sum);
            }
            self.gradient[member] = -sum.total();
            watch.tick(shape.depth)?;
        }
        reset(&mut self.weights, shape.members, 0.0);
        self.weights[argmax(&self.gradient)] = 1.0;

        for round in 0.. {
            hull.mix(&self.weights, &mut self.point, watch)?;
            hull.negated_products(&self.point, &mut self.gradient, watch)?;
            let squared_norm = -dot(&self.weights, &self.gradient);
            let slack = squared_norm + self.gradient[argmax(&self.gradient)];
            let tolerance = 1e-11 * squared_norm.sqrt();
            if slack <= tolerance || round == MOST_ROUNDS {
                return Ok((squared_norm, slack));
            }
            let model =
                Model { weights: &self.weights, gradient: &self.gradient, metric: &self.ones };
            self.quadratic.maximise(hull, &model, 0.5 * tolerance, watch)?;
            self.weights
                .iter_mut()
                .zip(&self.quadratic.change)
                .for_each(|(weight, change)| *weight += change);
            normalise(&mut self.weights);
        }
        unreachable!()
    }
}
