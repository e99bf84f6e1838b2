//! Matrices: of vectors for the kernels, of numbers for the solvers.

use crate::runtime::{Outcome, Stop, Watch, filled};
use crate::simd::*;

/// Rows of `depth` vectors each.
pub struct Rows<V> {
    vectors: Vec<V>,
    count: usize,
    depth: usize,
}

impl<V: Vector> Rows<V> {
    pub fn new(simd: V::Simd, count: usize, depth: usize, watch: &Watch) -> Outcome<Self> {
        let length = count.checked_mul(depth).ok_or(Stop::OutOfMemory)?;
        Ok(Self { vectors: filled(V::all(simd, 0.0), length, watch)?, count, depth })
    }

    /// The scratch in `slot`, made on first use.
    #[inline(always)]
    pub fn kept<'a>(
        slot: &'a mut Option<Self>,
        simd: V::Simd,
        (count, depth): (usize, usize),
        watch: &Watch,
    ) -> Outcome<&'a mut Self> {
        Ok(match slot {
            Some(rows) => rows,
            None => slot.insert(Self::new(simd, count, depth, watch)?),
        })
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.depth
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[V] {
        &self.vectors[row * self.depth..][..self.depth]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [V] {
        &mut self.vectors[row * self.depth..][..self.depth]
    }

    #[inline(always)]
    pub fn vectors(&self) -> &[V] {
        &self.vectors
    }

    #[inline(always)]
    pub fn vectors_mut(&mut self) -> &mut [V] {
        &mut self.vectors
    }
}

impl<S: Simd> Rows<Wide<S>> {
    /// The first `columns` numbers of each row.
    #[inline(always)]
    pub fn matrix(&self, columns: usize) -> Matrix<'_> {
        const { assert!(size_of::<Wide<S>>() == size_of::<[f64; 4]>()) };
        // SAFETY: fearless_simd gives `f64x4` the layout of `[f64; 4]`, more strictly aligned.
        let values = unsafe {
            std::slice::from_raw_parts(self.vectors.as_ptr().cast(), 4 * self.vectors.len())
        };
        Matrix { values, rows: self.count, columns, stride: 4 * self.depth }
    }
}

/// Numbers with a row per member.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    values: &'a [f64],
    pub rows: usize,
    pub columns: usize,
    stride: usize,
}

impl<'a> Matrix<'a> {
    pub fn new(values: &'a [f64], columns: usize) -> Self {
        Self { values, rows: values.len() / columns, columns, stride: columns }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [f64] {
        &self.values[row * self.stride..][..self.columns]
    }

    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.stride + column]
    }

    /// Sets `mixture` to the sum of the rows times their `weights`.
    pub fn mix(&self, weights: &[f64], mixture: &mut Vec<f64>, watch: &Watch) -> Outcome {
        mixture.clear();
        mixture.resize(self.columns, 0.0);
        for (row, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight != 0.0) {
            mixture.iter_mut().zip(self.row(row)).for_each(|(sum, value)| *sum += weight * value);
            watch.tick(self.columns)?;
        }
        Ok(())
    }

    /// Sets `out` to the mean row.
    pub fn mean(&self, out: &mut [f64], watch: &Watch) -> Outcome {
        self.fold_columns(out, |sum, value| sum + value, watch)?;
        out.iter_mut().for_each(|sum| *sum /= self.rows as f64);
        Ok(())
    }

    /// Sets `out` to each column's `reduce` over the rows.
    pub fn fold_columns(
        &self,
        out: &mut [f64],
        reduce: impl Fn(f64, f64) -> f64,
        watch: &Watch,
    ) -> Outcome {
        out.copy_from_slice(self.row(0));
        for row in 1..self.rows {
            out.iter_mut().zip(self.row(row)).for_each(|(out, &value)| *out = reduce(*out, value));
            watch.tick(self.columns)?;
        }
        Ok(())
    }
}
