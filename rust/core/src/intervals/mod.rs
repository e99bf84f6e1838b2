//! Sets given by lower and upper.

use crate::input::Batch;
use crate::kinds::Kind;
use crate::runtime::{Outcome, require};

pub struct Intervals;

impl Kind for Intervals {
    fn coordinates(&self, batch: &Batch) -> Outcome<usize> {
        require(batch.rows == 2, "the rows are lower and upper")?;
        Ok(batch.classes)
    }
}
