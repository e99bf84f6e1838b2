//! A dense simplex method for packing problems: maximise Σ x over x ≥ 0 with A x ≤ b, b ≥ 0.
//!
//! A soft row may be exceeded, at a price of 1 per unit. A step then passes through as many soft
//! rows as still pay, so the number of pivots follows the variables and not the rows.

mod double;
mod tableau;

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::runtime::{Outcome, Watch};
use double::Double;
use tableau::Tableau;

pub trait Number:
    Copy
    + Default
    + From<f64>
    + Into<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    /// How far a step may overrun a row to reach a larger pivot (Harris's rule).
    const OVERRUN: f64;
    /// Limits are raised at random by up to this, so that ties cannot stall the method.
    const JITTER: f64;
}

impl Number for f64 {
    const OVERRUN: f64 = 1e-15;
    const JITTER: f64 = 2e-12;
}

impl Number for Double {
    const OVERRUN: f64 = 1e-19;
    const JITTER: f64 = 2e-16;
}

pub struct Problem<A, B> {
    pub variables: usize,
    pub rows: usize,
    /// The first so many rows are soft.
    pub soft_rows: usize,
    /// By variable and row.
    pub entry: A,
    pub limit: B,
}

/// Runs in float64, or with twice the digits for the problems on which that falls short.
#[derive(Default)]
pub struct Simplex {
    plain: Tableau<f64>,
    precise: Tableau<Double>,
    pub x: Vec<f64>,
    /// The dual solution: a price for each row.
    pub prices: Vec<f64>,
}

impl Simplex {
    /// The caller must check the answer against the problem.
    #[inline(always)]
    pub fn solve(
        &mut self,
        problem: &Problem<impl Fn(usize, usize) -> f64, impl Fn(usize) -> f64>,
        precisely: bool,
        watch: &Watch,
    ) -> Outcome {
        if precisely {
            self.precise.load(problem, Double::JITTER, watch)?;
            self.precise.solve_apart(&mut self.x, &mut self.prices, watch)
        } else {
            // Small problems and soft rows seldom stall, and jitter costs the last digits.
            let large = problem.variables.min(problem.rows - problem.soft_rows) > 32;
            self.plain.load(problem, if large { f64::JITTER } else { 0.0 }, watch)?;
            self.plain.solve(&mut self.x, &mut self.prices, watch)
        }
    }
}
