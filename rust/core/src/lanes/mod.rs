//! How numbers lie in vectors, for every kind of set.

mod matrix;
mod panel;
mod select;
mod shape;

pub use matrix::Matrix;
pub use panel::Panel;
pub use select::{copy_instance, highest, largest, pick, smallest};
pub use shape::Shape;
