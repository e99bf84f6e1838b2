//! Sets given by logits, down and up.

use crate::input::Batch;
use crate::kinds::Kind;
use crate::runtime::{Outcome, require};

pub struct Shifts;

impl Kind for Shifts {
    fn coordinates(&self, batch: &Batch) -> Outcome<usize> {
        require(batch.rows == 3, "the rows are logits, down and up")?;
        Ok(2 * batch.classes)
    }
}
