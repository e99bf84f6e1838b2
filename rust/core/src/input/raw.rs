//! One instance's rows in float64, as they were given.

use super::Batch;
use crate::lanes::{Matrix, Panel, Shape};
use crate::runtime::{Outcome, Watch};
use crate::simd::*;

pub struct RawRows<S: Simd> {
    pub shape: Shape<Wide<S>>,
    /// Lanes past the last class repeat it.
    pub panel: Panel<Wide<S>>,
}

impl<S: Simd> RawRows<S> {
    pub fn new(simd: S, batch: &Batch, watch: &Watch) -> Outcome<Self> {
        let shape = Shape::new(simd, batch.rows, batch.classes, true);
        Ok(Self { shape, panel: Panel::new(simd, batch.rows, shape.depth, watch)? })
    }

    /// The instance's rows by classes.
    pub fn read(&mut self, batch: &Batch, index: usize, watch: &Watch) -> Outcome<Matrix<'_>> {
        batch.gather(&self.shape, &[index], &mut self.panel, watch)?;
        Ok(self.panel.matrix(batch.classes))
    }
}
