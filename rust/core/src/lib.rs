//! Uncertainty measures on credal sets.
//!
//! Data goes one way. `input` reads any layout into a `tile` of checked, normalised rows.
//! `losses` run vector `kernels` over the tile and hand the instances that these cannot settle to
//! `solvers`. `tasks` turn that into result columns, on the threads of `runtime`.

mod input;
mod kernels;
mod losses;
mod runtime;
mod simd;
mod solvers;
mod tasks;
mod tile;

pub use input::{Block, Element, Kind, Options, Sets};
pub use losses::{Costs, LOSS_NAMES, LossSpec};
pub use runtime::{Control, Findings, Poll, Stop, default_threads};
pub use simd::Level;
pub use tasks::*;
