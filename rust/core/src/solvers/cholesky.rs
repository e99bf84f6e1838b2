//! A Cholesky factor that gains and loses rows.

use super::dot;

/// Dependent members make the matrix singular. With this share added to its diagonal, a step along
/// a flat direction is long but finite, and ends where a member's weight runs out.
const RIDGE: f64 = 1e-13;

#[derive(Default)]
pub struct Cholesky {
    /// The lower triangle, row after row, with each diagonal entry inverted.
    packed: Vec<f64>,
    size: usize,
    rotations: Vec<(f64, f64)>,
}

fn start(row: usize) -> usize {
    row * (row + 1) / 2
}

impl Cholesky {
    pub fn clear(&mut self) {
        self.packed.clear();
        self.size = 0;
    }

    /// Adds a last row, given with its diagonal entry at the end. `row` is used as scratch.
    #[inline]
    pub fn push(&mut self, row: &mut [f64]) {
        let (diagonal, row) = row.split_last_mut().expect("a row has a diagonal entry");
        self.forward(row);
        let pivot = (*diagonal - dot(row, row)).max(0.0) + RIDGE * *diagonal + 1e-100;
        self.packed.extend(&*row);
        self.packed.push(1.0 / pivot.sqrt());
        self.size += 1;
    }

    /// Removes one row and column. Rotations restore the triangle below it.
    pub fn remove(&mut self, removed: usize) {
        self.rotations.clear();
        for row in removed + 1..self.size {
            let (from, to) = (start(row), start(row - 1));
            self.packed.copy_within(from..from + removed, to);
            let mut spare = self.packed[from + removed];
            for (column, &(cos, sin)) in (removed..).zip(&self.rotations) {
                let entry = self.packed[from + column + 1];
                self.packed[to + column] = cos * entry + sin * spare;
                spare = cos * spare - sin * entry;
            }
            let diagonal = 1.0 / self.packed[from + row];
            let inverse = 1.0 / (diagonal * diagonal + spare * spare).sqrt();
            self.packed[to + row - 1] = inverse;
            self.rotations.push((diagonal * inverse, spare * inverse));
        }
        self.size -= 1;
        self.packed.truncate(start(self.size));
    }

    #[inline(always)]
    fn forward(&self, values: &mut [f64]) {
        for row in 0..self.size {
            let entries = &self.packed[start(row)..][..=row];
            values[row] = (values[row] - dot(&entries[..row], values)) * entries[row];
        }
    }

    /// Replaces a right-hand side by the solution.
    #[inline]
    pub fn solve(&self, values: &mut [f64]) {
        self.forward(values);
        for row in (0..self.size).rev() {
            let entries = &self.packed[start(row)..][..=row];
            let solved = values[row] * entries[row];
            values[row] = solved;
            values
                .iter_mut()
                .zip(&entries[..row])
                .for_each(|(value, entry)| *value -= entry * solved);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_any_row_solves_the_smaller_system() {
        let entry = |i: usize, j: usize| 1.0 / (1 + i + j) as f64 + f64::from(i == j);
        for removed in 0..5 {
            let mut factor = Cholesky::default();
            for i in 0..5 {
                factor.push(&mut (0..=i).map(|j| entry(i, j)).collect::<Vec<_>>());
            }
            factor.remove(removed);
            let kept: Vec<usize> = (0..5).filter(|&i| i != removed).collect();
            let times_indices = |&i: &usize| kept.iter().map(|&j| entry(i, j) * j as f64).sum();
            let mut values: Vec<f64> = kept.iter().map(times_indices).collect();
            factor.solve(&mut values);
            assert!(values.iter().zip(&kept).all(|(x, &j)| (x - j as f64).abs() < 1e-11));
        }
    }
}
