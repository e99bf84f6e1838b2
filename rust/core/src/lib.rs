//! Uncertainty measures on credal sets.
//!
//! Data goes one way. `sets` checks a call and hands it to one of the `kinds`, each a folder. A
//! kind has `input` read any layout into `lanes`, checks the rows, runs its vector kernels, and
//! gives what they cannot settle to `solvers`. The passes in `tasks` turn that into results, on
//! the threads of `runtime`.

mod hartley;
mod input;
mod intervals;
mod kinds;
mod lanes;
mod loss;
mod members;
mod runtime;
mod sets;
mod shifts;
mod simd;
mod solvers;
mod tasks;

pub use hartley::HartleyMethod;
pub use input::{Batch, Element, NumberType, Settings, Strided};
pub use loss::{Costs, Loss};
pub use runtime::{Control, Findings, Outcome, Poll, Stop, default_threads};
pub use sets::Sets;
pub use simd::Level;
pub use tasks::{Extreme, Measure, PointRule, Request, SetRule, Summary, Witnesses};
