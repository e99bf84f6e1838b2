//! How numbers lie in vectors, for every kind of set.

mod blocks;
mod matrix;
mod panel;
mod select;
mod shape;
pub mod sums;

pub(crate) use blocks::{BLOCK, block, in_blocks};
pub use matrix::Matrix;
pub use panel::Panel;
pub use select::{Leader, copy_instance, highest, largest, pick, smallest};
pub use shape::Shape;
