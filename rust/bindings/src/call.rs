//! Runs the core without the GIL, listening for signals.

use std::sync::OnceLock;

use credaluq_core::{Control, Findings, Level, Options, Sets, Stop, default_threads};
use numpy::{PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::exceptions::{PyException, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::convert::block;

pyo3::create_exception!(
    _core,
    InvalidInstance,
    PyException,
    "Holds the flat index of the first invalid instance."
);

/// Invalid, infinite and unclosed instances, and the widest open gap.
pub type Counts = (usize, usize, usize, f64);

/// `logits`, `binary`, `convex`, `smoothing`, `tolerance` and `skip_invalid`.
type OptionValues = (bool, bool, bool, f64, f64, bool);

/// The blocks, the mask's bytes in C order, the options, the threads, and a progress callback.
#[derive(FromPyObject)]
pub struct Call<'py>(
    Vec<Bound<'py, PyUntypedArray>>,
    Option<PyReadonlyArrayDyn<'py, u8>>,
    OptionValues,
    Option<usize>,
    Option<Py<PyAny>>,
);

pub fn level() -> PyResult<Level> {
    match std::env::var("CREDALUQ_SIMD").as_deref() {
        Ok("baseline") => Ok(Level::baseline()),
        Ok(other) if !other.is_empty() && other != Level::detect().name() => {
            Err(PyValueError::new_err(format!(
                "CREDALUQ_SIMD is {other:?}. Set it to \"baseline\", or unset it for this machine's best."
            )))
        }
        _ => Ok(Level::detect()),
    }
}

impl Call<'_> {
    pub fn run(
        self,
        task: impl FnOnce(&Sets, &Control) -> Result<Findings, Stop> + Send,
    ) -> PyResult<Counts> {
        let Self(
            arrays,
            mask,
            (logits, binary, convex, smoothing, tolerance, skip_invalid),
            threads,
            progress,
        ) = self;
        let options = Options { logits, binary, convex, smoothing, tolerance, skip_invalid };
        let blocks = arrays.iter().map(block).collect::<PyResult<_>>()?;
        let sets =
            Sets::new(blocks, mask.as_ref().map(|mask| mask.as_slice()).transpose()?, options);
        // The environment is read under the GIL, which keeps Python from changing it meanwhile.
        let (threads, level) = (threads.unwrap_or_else(default_threads), level()?);

        let raised = OnceLock::new();
        let poll = |done: usize| {
            let heard = Python::try_attach(|py| {
                py.check_signals()?;
                progress.as_ref().map_or(Ok(()), |report| report.call1(py, (done,)).map(drop))
            });
            heard.unwrap_or(Ok(())).map_err(|error| raised.set(error)).is_ok()
        };
        match arrays[0].py().detach(|| task(&sets, &Control { threads, level, poll: &poll })) {
            Ok(found) => Ok((found.invalid, found.infinite, found.unclosed, found.widest_gap)),
            Err(Stop::Interrupted) => Err(raised.into_inner().expect("only an error interrupts")),
            Err(Stop::Invalid(instance)) => Err(InvalidInstance::new_err(instance)),
            Err(Stop::OutOfMemory) => Err(PyMemoryError::new_err(format!(
                "There is no memory for one instance of {} members and {} classes in each thread. \
                 Use fewer members, or fewer threads with credaluq.threads(n).",
                sets.members(),
                sets.classes()
            ))),
        }
    }
}
