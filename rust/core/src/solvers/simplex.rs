//! A dense simplex method for packing problems: maximise Σ x over x ≥ 0 with A x ≤ b, b ≥ 0.
//!
//! A soft row may be exceeded, at a price of 1 per unit. A step then passes through as many soft
//! rows as still pay, so the number of pivots follows the variables and not the rows.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::double::Double;
use super::reset;
use crate::runtime::{Outcome, Stop, Watch};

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

/// A gain below this is not worth a pivot.
const LEAST_GAIN: f64 = 2e-16;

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
    #[inline]
    pub fn solve(
        &mut self,
        problem: &Problem<impl Fn(usize, usize) -> f64, impl Fn(usize) -> f64>,
        precisely: bool,
        watch: &Watch,
    ) -> Outcome {
        if precisely {
            self.precise.load(problem, Double::JITTER, watch)?;
            self.precise.solve(&mut self.x, &mut self.prices, watch)
        } else {
            // Small problems and soft rows seldom stall, and jitter costs the last digits.
            let large = problem.variables.min(problem.rows - problem.soft_rows) > 32;
            self.plain.load(problem, if large { f64::JITTER } else { 0.0 }, watch)?;
            self.plain.solve(&mut self.x, &mut self.prices, watch)
        }
    }
}

#[derive(Clone, Copy)]
enum Variable {
    X(usize),
    Slack(usize),
    /// What is left of a soft row, or if `exceeded`, by how much.
    Soft {
        row: usize,
        exceeded: bool,
    },
}

impl Variable {
    fn flip(&mut self) {
        if let Self::Soft { exceeded, .. } = self {
            *exceeded = !*exceeded;
        }
    }

    fn is_soft(self) -> bool {
        matches!(self, Self::Soft { .. })
    }
}

/// Each basic variable is its value minus the free variables times their entries.
#[derive(Default)]
struct Tableau<T> {
    /// A column per free variable, then the values. The last row is the objective.
    entries: Vec<T>,
    basic: Vec<Variable>,
    free: Vec<Variable>,
    pivot_column: Vec<T>,
    crossings: Vec<(f64, usize)>,
}

impl<T: Number> Tableau<T> {
    #[inline(always)]
    fn load(
        &mut self,
        problem: &Problem<impl Fn(usize, usize) -> f64, impl Fn(usize) -> f64>,
        jitter: f64,
        watch: &Watch,
    ) -> Outcome {
        let Problem { variables, rows, soft_rows, .. } = *problem;
        self.entries.clear();
        self.entries.try_reserve((variables + 1) * (rows + 1)).map_err(|_| Stop::OutOfMemory)?;
        for variable in 0..variables {
            self.entries.extend((0..rows).map(|row| T::from((problem.entry)(variable, row))));
            self.entries.push((-1.0).into());
            watch.tick(rows)?;
        }
        let mut random = fastrand::Rng::with_seed(0);
        let mut jitter = || if jitter > 0.0 { jitter * random.f64() } else { 0.0 };
        self.entries.extend((0..rows).map(|row| T::from((problem.limit)(row)) + jitter().into()));
        self.entries.push(T::default());
        self.free.clear();
        self.free.extend((0..variables).map(Variable::X));
        self.basic.clear();
        self.basic.extend((0..soft_rows).map(|row| Variable::Soft { row, exceeded: false }));
        self.basic.extend((soft_rows..rows).map(Variable::Slack));
        Ok(())
    }

    fn solve(&mut self, x: &mut Vec<f64>, prices: &mut Vec<f64>, watch: &Watch) -> Outcome {
        for _ in 0..100 + 20 * self.free.len().min(self.basic.len()) {
            let Some(column) = self.steepest_column() else { break };
            let Some(row) = self.limiting_row(column, watch)? else { break };
            self.pivot(row, column, watch)?;
        }
        self.read_solution(x, prices);
        Ok(())
    }

    fn height(&self) -> usize {
        self.basic.len() + 1
    }

    fn column(&self, column: usize) -> &[T] {
        &self.entries[column * self.height()..][..self.height()]
    }

    /// The free variable that gains most per distance moved. A soft one may gain by going the
    /// other way, and is then turned round.
    fn steepest_column(&mut self) -> Option<usize> {
        let (mut best, mut steepest) = (None, 0.0);
        let height = self.height();
        for (column, entries) in self.entries.chunks_exact(height).take(self.free.len()).enumerate()
        {
            let price = entries[height - 1];
            let mut gain: f64 = (-price).into();
            if self.free[column].is_soft() {
                gain = gain.max((price - 1.0.into()).into());
            }
            if gain > LEAST_GAIN {
                let length: f64 =
                    entries[..height - 1].iter().map(|&entry| entry.into().powi(2)).sum();
                let slope = gain * gain / (1.0 + length);
                if slope > steepest {
                    (best, steepest) = (Some(column), slope);
                }
            }
        }
        let entries = &mut self.entries[best? * height..][..height];
        if entries[height - 1].into() > 0.0 {
            entries.iter_mut().for_each(|entry| *entry = -*entry);
            entries[height - 1] = entries[height - 1] + 1.0.into();
            self.free[best?].flip();
        }
        best
    }

    /// The row at which raising `column` must stop, or stops paying.
    fn limiting_row(&mut self, column: usize, watch: &Watch) -> Outcome<Option<usize>> {
        let mut crossings = std::mem::take(&mut self.crossings);
        crossings.clear();
        let (entries, values) = (self.column(column), self.column(self.free.len()));
        let rows = (0..self.basic.len())
            .map(|row| (row, entries[row].into(), values[row].into().max(0.0)));
        let rows = rows.filter(|&(_, entry, _): &(usize, f64, f64)| entry > 0.0);
        let mut reach = f64::INFINITY;
        for (row, entry, value) in rows.clone() {
            if !self.basic[row].is_soft() {
                reach = reach.min((value + T::OVERRUN) / entry);
            }
        }
        let (mut hard, mut largest) = (None, 0.0);
        for (row, entry, value) in rows.filter(|&(_, entry, value)| value / entry <= reach) {
            if self.basic[row].is_soft() {
                crossings.push((value / entry, row));
            } else if entry > largest {
                (hard, largest) = (Some(row), entry);
            }
        }
        let stop = hard.map_or(reach, |row| values[row].into().max(0.0) / largest);
        crossings.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        let height = self.height();
        for &(_, row) in crossings.iter().take_while(|crossing| crossing.0 <= stop) {
            let entries = self.column(column);
            if (entries[height - 1] + entries[row]).into() >= -LEAST_GAIN {
                hard = Some(row);
                break;
            }
            for entries in self.entries.chunks_exact_mut(height) {
                entries[height - 1] = entries[height - 1] + entries[row];
                entries[row] = -entries[row];
            }
            self.basic[row].flip();
            watch.tick(self.free.len())?;
        }
        self.crossings = crossings;
        Ok(hard)
    }

    fn pivot(&mut self, row: usize, column: usize, watch: &Watch) -> Outcome {
        let height = self.height();
        let value = &mut self.entries[self.free.len() * height + row];
        if (*value).into() < 0.0 {
            *value = T::default();
        }
        let entering = &mut self.entries[column * height..][..height];
        let inverse = T::from(1.0) / entering[row];
        self.pivot_column.clear();
        self.pivot_column.extend(&*entering);
        // The leaving variable's column is a unit vector, which the sweep turns into its new one.
        entering.fill(T::default());
        entering[row] = 1.0.into();
        for entries in self.entries.chunks_exact_mut(height) {
            let factor = entries[row] * inverse;
            for (entry, &other) in entries.iter_mut().zip(&self.pivot_column) {
                *entry = *entry - factor * other;
            }
            entries[row] = factor;
            watch.tick(height)?;
        }
        std::mem::swap(&mut self.basic[row], &mut self.free[column]);
        Ok(())
    }

    fn read_solution(&self, x: &mut Vec<f64>, prices: &mut Vec<f64>) {
        reset(x, self.free.len(), 0.0);
        reset(prices, self.basic.len(), 0.0);
        for (&variable, &value) in self.basic.iter().zip(self.column(self.free.len())) {
            match variable {
                Variable::X(index) => x[index] = value.into(),
                Variable::Soft { row, exceeded: true } => prices[row] = 1.0,
                _ => {}
            }
        }
        for (column, &variable) in self.free.iter().enumerate() {
            let price: f64 = self.column(column)[self.basic.len()].into();
            match variable {
                Variable::X(_) => {}
                Variable::Soft { row, exceeded: true } => prices[row] = 1.0 - price,
                Variable::Slack(row) | Variable::Soft { row, .. } => prices[row] = price,
            }
        }
    }
}
