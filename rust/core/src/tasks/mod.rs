//! What callers can ask of a batch of credal sets. Each task is one pass over the data.

mod decide;
mod describe;
mod each;
mod explain;
mod likelihood;
mod measure;
mod score;
mod scorer;

pub use decide::{PointRule, SetRule, distance, predict, predict_set};
pub use describe::{Summary, describe};
pub use explain::explain;
pub use likelihood::log_likelihood;
pub use measure::{Column, Measure};
pub use score::score;

pub use crate::kernels::hartley::HartleyMethod;
