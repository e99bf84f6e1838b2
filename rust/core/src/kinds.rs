//! The kinds of credal set. A new one is a folder that implements [`Kind`], and a line below.

use std::ops::Range;

use crate::input::Batch;
use crate::loss::{Costs, Loss};
use crate::runtime::{Control, Findings, Outcome, Stop};
use crate::tasks::{Extreme, Plan, PointRule, SetRule, Summary, Targets, Witnesses};

pub fn named(name: &str) -> Outcome<&'static dyn Kind> {
    Ok(match name {
        "members" => &crate::members::Members,
        "shifts" => &crate::shifts::Shifts,
        "intervals" => &crate::intervals::Intervals,
        _ => return Err(Stop::Refused("there is no such kind of set")),
    })
}

const NOT_OFFERED: Outcome<Findings> = Err(Stop::Refused("this kind of set lacks that task"));

/// What the rows of a batch mean. [`crate::Sets`] describes each task, and has checked the sizes.
#[allow(unused_variables)]
pub trait Kind: Sync {
    /// How many numbers give a point of a set in a witness. Refuses a batch of another form.
    fn coordinates(&self, batch: &Batch) -> Outcome<usize>;

    fn score(&self, plan: &Plan, outputs: Vec<&mut [f64]>, control: &Control) -> Outcome<Findings> {
        NOT_OFFERED
    }

    fn describe(
        &self,
        batch: &Batch,
        summary: Summary,
        instances: Range<usize>,
        out: &mut [f64],
        control: &Control,
    ) -> Outcome<Findings> {
        NOT_OFFERED
    }

    fn explain(
        &self,
        batch: &Batch,
        extreme: Extreme,
        loss: &Loss,
        out: Witnesses,
        control: &Control,
    ) -> Outcome<Findings> {
        NOT_OFFERED
    }

    fn predict(
        &self,
        batch: &Batch,
        rule: PointRule,
        costs: Option<&Costs>,
        out: &mut [i64],
        control: &Control,
    ) -> Outcome<Findings> {
        NOT_OFFERED
    }

    fn predict_set(
        &self,
        batch: &Batch,
        rule: SetRule,
        costs: Option<&Costs>,
        out: &mut [bool],
        control: &Control,
    ) -> Outcome<Findings> {
        NOT_OFFERED
    }

    fn distance(
        &self,
        batch: &Batch,
        targets: Targets,
        out: &mut [f64],
        control: &Control,
    ) -> Outcome<Findings> {
        NOT_OFFERED
    }

    fn log_likelihood(
        &self,
        batch: &Batch,
        labels: &[i64],
        out: &mut [f64],
        control: &Control,
    ) -> Outcome<Findings> {
        NOT_OFFERED
    }
}
