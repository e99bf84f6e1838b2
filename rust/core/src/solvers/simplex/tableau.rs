//! The steps of the simplex method, in any precision.

use super::{Number, Problem};
use crate::runtime::{Outcome, Stop, Watch};
use crate::solvers::reset;

/// A gain below this is not worth a pivot.
const LEAST_GAIN: f64 = 2e-16;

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
pub struct Tableau<T> {
    /// A column per free variable, then the values. The last row is the objective.
    entries: Vec<T>,
    basic: Vec<Variable>,
    free: Vec<Variable>,
    /// The rows whose basic variable is not soft.
    hard_rows: Vec<usize>,
    pivot_column: Vec<T>,
    crossings: Vec<(u64, usize)>,
}

impl<T: Number> Tableau<T> {
    #[inline(always)]
    pub fn load(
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
        self.hard_rows.clear();
        self.hard_rows.extend(soft_rows..rows);
        Ok(())
    }

    #[inline(always)]
    pub fn solve(&mut self, x: &mut Vec<f64>, prices: &mut Vec<f64>, watch: &Watch) -> Outcome {
        for _ in 0..100 + 20 * self.free.len().min(self.basic.len()) {
            let Some(column) = self.steepest_column() else { break };
            let Some(row) = self.limiting_row(column, watch)? else { break };
            self.pivot(row, column, watch)?;
        }
        self.read_solution(x, prices);
        Ok(())
    }

    /// Without the caller's vector instructions, for the rare runs that do not repay their code.
    #[inline(never)]
    pub fn solve_apart(
        &mut self,
        x: &mut Vec<f64>,
        prices: &mut Vec<f64>,
        watch: &Watch,
    ) -> Outcome {
        self.solve(x, prices, watch)
    }

    fn height(&self) -> usize {
        self.basic.len() + 1
    }

    fn column(&self, column: usize) -> &[T] {
        &self.entries[column * self.height()..][..self.height()]
    }

    /// The free variable that gains most per distance moved. A soft one may gain by going the
    /// other way, and is then turned round.
    #[inline(always)]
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
                let length = squared_length(&entries[..height - 1]);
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
    #[inline(always)]
    fn limiting_row(&mut self, column: usize, watch: &Watch) -> Outcome<Option<usize>> {
        let Self { entries: all, basic, free, hard_rows, crossings, .. } = self;
        let height = basic.len() + 1;
        let (entries, values) = (&all[column * height..][..height], &all[free.len() * height..]);
        let at = |row: usize| (entries[row].into(), values[row].into().max(0.0).abs());
        let hard = || hard_rows.iter().map(|&row| (row, at(row)));
        let pace =
            hard().map(|(_, (entry, value))| entry / (value + T::OVERRUN)).fold(0.0, f64::max);
        let (mut limit, mut largest, mut stop) = (None, 0.0, f64::INFINITY);
        for (row, (entry, value)) in hard() {
            if (entry / value >= pace) & (entry > largest) {
                (limit, largest, stop) = (Some(row), entry, value / entry);
            }
        }

        crossings.resize(height, (0, 0));
        let (crossings, mut end) = (&mut crossings[..], 0);
        for (row, ((variable, &entry), &value)) in basic.iter().zip(entries).zip(values).enumerate()
        {
            let (entry, value): (f64, f64) = (entry.into(), value.into());
            let length = if value > 0.0 { value } else { 0.0 } / entry;
            // Lengths that count are not negative, so their bits are in their order.
            crossings[end] = (length.to_bits(), row);
            end += usize::from(variable.is_soft() & (entry > 0.0) & (length <= stop));
        }
        // Each soft row passed lowers the gain. The last that leaves some is found without a sort.
        let (mut passed, mut price) = (0, entries[height - 1]);
        while passed < end {
            let (unknown, rank) = (&mut crossings[passed..end], (end - passed) / 4);
            unknown.select_nth_unstable_by_key(rank, |crossing| crossing.0);
            let after =
                unknown[..=rank].iter().fold(price, |price, &(_, row)| price + entries[row]);
            if after.into() < -LEAST_GAIN {
                (passed, price) = (passed + rank + 1, after);
            } else {
                (limit, end) = (Some(unknown[rank].1), passed + rank);
            }
        }
        if passed > 0 {
            for entries in all.chunks_exact_mut(height) {
                let mut price = entries[height - 1];
                for &(_, row) in &crossings[..passed] {
                    (price, entries[row]) = (price + entries[row], -entries[row]);
                }
                entries[height - 1] = price;
                watch.tick(passed)?;
            }
            crossings[..passed].iter().for_each(|&(_, row)| basic[row].flip());
        }
        Ok(limit)
    }

    #[inline(always)]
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
        match (self.basic[row].is_soft(), self.free[column].is_soft()) {
            (true, false) => self.hard_rows.push(row),
            (false, true) => self.hard_rows.retain(|&hard| hard != row),
            _ => {}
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

#[inline(always)]
fn squared_length<T: Number>(entries: &[T]) -> f64 {
    // Eight sums do not wait for each other.
    let (eights, rest) = entries.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for eight in eights {
        for (sum, &entry) in sums.iter_mut().zip(eight) {
            *sum += entry.into() * entry.into();
        }
    }
    sums.iter().sum::<f64>() + rest.iter().map(|&entry| entry.into().powi(2)).sum::<f64>()
}
