//! What callers can ask of a batch of credal sets, and the passes over the data that every kind
//! of set shares: masks, threads and invalid instances are dealt with here.

mod each;
mod measure;
mod plan;
mod questions;
mod score;
mod sum;

pub use each::{PerInstance, Visit, each_instance};
pub use measure::{Measure, Request, Statistic};
pub use plan::{Need, Plan};
pub use questions::{Extreme, PointRule, SetRule, Summary, Targets, Witnesses};
pub use score::{GROUP, Scoring, Statistics, Worker, score_in_groups};
pub use sum::{Summand, sum_over_instances};
