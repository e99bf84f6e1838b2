//! The extension module `credaluq._core`: convert, release the GIL, call, translate the error.
//!
//! Python checks what users pass and allocates the results. `_core.pyi` gives the signatures.

mod call;
mod convert;

use credaluq_core::{self as engine, Column, HartleyMethod, PointRule, SetRule, Summary};
use numpy::{PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::prelude::*;

use call::{Call, Counts, level};
use convert::{CostArray, Loss, costs_from, measure_named, unknown};

type Floats<'py> = PyReadwriteArrayDyn<'py, f64>;

#[pyfunction]
fn score(
    call: Call,
    columns: Vec<(Bound<PyAny>, Loss, f64)>,
    sampling: Option<(usize, u64)>,
    mut outputs: Vec<Floats>,
) -> PyResult<Counts> {
    let column = |(measure, loss, scale): (Bound<PyAny>, Loss, f64)| {
        Ok(Column { measure: measure_named(measure.extract()?)?, loss: loss.0, scale })
    };
    let columns = columns.into_iter().map(column).collect::<PyResult<Vec<_>>>()?;
    let hartley = sampling
        .map_or(HartleyMethod::Exact, |(orders, seed)| HartleyMethod::Sampled { orders, seed });
    let outputs = outputs.iter_mut().map(|out| out.as_slice_mut()).collect::<Result<_, _>>()?;
    call.run(|sets, control| engine::score(sets, &columns, hartley, outputs, control))
}

#[pyfunction]
fn describe(
    call: Call,
    summary: &str,
    start: usize,
    stop: usize,
    mut out: Floats,
) -> PyResult<Counts> {
    let summary = match summary {
        "probabilities" => Summary::Probabilities,
        "mean" => Summary::Mean,
        "bounds" => Summary::Bounds,
        _ => return Err(unknown(summary)),
    };
    let out = out.as_slice_mut()?;
    call.run(|sets, control| engine::describe(sets, summary, start..stop, out, control))
}

#[pyfunction]
fn explain(call: Call, measure: &str, loss: Loss, mut out: Floats) -> PyResult<Counts> {
    let (measure, out) = (measure_named(measure)?, out.as_slice_mut()?);
    call.run(|sets, control| engine::explain(sets, measure, &loss.0, out, control))
}

#[pyfunction]
fn predict(
    call: Call,
    rule: &str,
    costs: Option<CostArray>,
    mut out: PyReadwriteArrayDyn<i64>,
) -> PyResult<Counts> {
    let rule = match rule {
        "mean" => PointRule::Mean,
        "maximin" => PointRule::Maximin,
        _ => return Err(unknown(rule)),
    };
    let (costs, out) = (costs.map(costs_from).transpose()?, out.as_slice_mut()?);
    call.run(|sets, control| engine::predict(sets, rule, costs.as_ref(), out, control))
}

#[pyfunction]
fn predict_set(
    call: Call,
    rule: &str,
    costs: Option<CostArray>,
    mut out: PyReadwriteArrayDyn<bool>,
) -> PyResult<Counts> {
    let rule = match rule {
        "e_admissibility" => SetRule::EAdmissibility,
        "maximality" => SetRule::Maximality,
        "interval_dominance" => SetRule::IntervalDominance,
        _ => return Err(unknown(rule)),
    };
    let (costs, out) = (costs.map(costs_from).transpose()?, out.as_slice_mut()?);
    call.run(|sets, control| engine::predict_set(sets, rule, costs.as_ref(), out, control))
}

#[pyfunction]
fn distance(
    call: Call,
    distributions: PyReadonlyArrayDyn<f64>,
    mut out: Floats,
) -> PyResult<Counts> {
    let (distributions, out) = (distributions.as_slice()?, out.as_slice_mut()?);
    call.run(|sets, control| engine::distance(sets, distributions, out, control))
}

#[pyfunction]
fn log_likelihood(
    call: Call,
    labels: PyReadonlyArrayDyn<i64>,
    mut out: Floats,
) -> PyResult<Counts> {
    let (labels, out) = (labels.as_slice()?, out.as_slice_mut()?);
    call.run(|sets, control| engine::log_likelihood(sets, labels, out, control))
}

#[pyfunction]
fn default_threads() -> usize {
    engine::default_threads()
}

#[pyfunction]
fn simd_level() -> PyResult<&'static str> {
    Ok(level()?.name())
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        default_threads, describe, distance, explain, log_likelihood, predict, predict_set, score,
        simd_level,
    };
    use pyo3::prelude::*;

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
        module.add("LOSSES", credaluq_core::LOSS_NAMES)?;
        module.add("InvalidInstance", module.py().get_type::<super::call::InvalidInstance>())
    }
}
