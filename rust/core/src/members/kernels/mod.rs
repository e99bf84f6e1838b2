//! Vector loops over a tile. None knows which loss it serves.

pub mod cross_entropy;
pub mod diameter;

/// How many members a block is paired with between two looks for an interrupt.
pub const COLUMNS_PER_TICK: usize = 256;
