//! Vectors in rows, as the kernels take them.

use super::Matrix;
use crate::runtime::{Outcome, Stop, Watch, filled};
use crate::simd::*;

/// Rows of `depth` vectors each.
pub struct Panel<V> {
    vectors: Vec<V>,
    count: usize,
    depth: usize,
}

impl<V: Vector> Panel<V> {
    pub fn new(simd: V::Simd, count: usize, depth: usize, watch: &Watch) -> Outcome<Self> {
        let length = count.checked_mul(depth).ok_or(Stop::OutOfMemory)?;
        Ok(Self { vectors: filled(V::all(simd, 0.0), length, watch)?, count, depth })
    }

    pub fn empty() -> Self {
        Self { vectors: Vec::new(), count: 0, depth: 0 }
    }

    /// Takes another size, in the same memory if that is enough. What it holds is then arbitrary.
    #[inline(always)]
    pub fn reshape(&mut self, simd: V::Simd, count: usize, depth: usize, watch: &Watch) -> Outcome {
        if count.saturating_mul(depth) > self.vectors.len() {
            *self = Self::new(simd, count, depth, watch)?;
        }
        (self.count, self.depth) = (count, depth);
        Ok(())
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
        &self.vectors[..self.count * self.depth]
    }

    #[inline(always)]
    pub fn vectors_mut(&mut self) -> &mut [V] {
        &mut self.vectors[..self.count * self.depth]
    }
}

impl<S: Simd> Panel<Wide<S>> {
    /// The numbers of rows that hold `columns` each.
    #[inline(always)]
    pub fn matrix(&self, columns: usize) -> Matrix<'_> {
        Matrix::of_vectors(self.vectors(), columns)
    }
}
