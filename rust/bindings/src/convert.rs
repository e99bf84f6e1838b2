//! Python's arguments as the core's types.

use credaluq_core::{
    Costs, Element, HartleyMethod, Loss, Measure, NumberType, Request, Stop, Strided,
};
use numpy::npyffi::_PyArray_GET_ITEM_DATA;
use numpy::prelude::*;
use numpy::{PyReadonlyArray2, PyReadwriteArrayDyn, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

pub type Floats<'py> = PyReadwriteArrayDyn<'py, f64>;

pub fn unknown(name: &str) -> PyErr {
    PyValueError::new_err(format!("unknown name {name:?}"))
}

/// Python checks what users pass, so arguments that do not fit have changed since.
pub fn refusal(stop: Stop) -> PyErr {
    let reason = if let Stop::Refused(reason) = stop { reason } else { "no reason is known" };
    PyValueError::new_err(format!(
        "The sets cannot be used: {reason}. If an array was reshaped after its CredalSet was \
         made, make the CredalSet again."
    ))
}

/// Actions by classes, in C order.
pub type CostArray<'py> = PyReadonlyArray2<'py, f64>;

pub fn costs_from(array: CostArray) -> PyResult<Costs> {
    Costs::new(array.as_slice()?, array.shape()[1]).map_err(refusal)
}

/// From a loss's name, or an array of costs.
pub fn loss_from(loss: &Bound<PyAny>) -> PyResult<Loss> {
    let Ok(name) = loss.extract::<&str>() else {
        return Ok(Loss::Costs(costs_from(loss.extract()?)?));
    };
    let known = Loss::NAMED.into_iter().find(|(known, _)| *known == name);
    known.map(|(_, loss)| loss).ok_or_else(|| unknown(name))
}

/// The attributes of one measure to score.
#[derive(FromPyObject)]
pub struct Wanted<'py> {
    family: PyBackedStr,
    loss: Bound<'py, PyAny>,
    scale: f64,
}

impl Wanted<'_> {
    pub fn request(self) -> PyResult<Request> {
        let measure = Measure::from_name(&self.family).ok_or_else(|| unknown(&self.family))?;
        Ok(Request { measure, loss: loss_from(&self.loss)?, scale: self.scale })
    }
}

/// The attributes that ask for sampled Hartley.
#[derive(FromPyObject)]
pub struct Sampling {
    orders: usize,
    seed: u64,
}

pub fn hartley_method(sampling: Option<Sampling>) -> HartleyMethod {
    sampling.map_or(HartleyMethod::Exact, |Sampling { orders, seed }| HartleyMethod::Sampled {
        orders,
        seed,
    })
}

/// The attributes of a `Witness` that is to be filled.
#[derive(FromPyObject)]
pub struct WitnessArrays<'py> {
    pub value: Floats<'py>,
    pub gap: Floats<'py>,
    pub action: PyReadwriteArrayDyn<'py, i64>,
    pub truth: Floats<'py>,
    pub prediction: Option<Floats<'py>>,
}

/// Borrows an array of shape (instances…, rows, classes), whatever its strides.
pub fn strided<'a>(array: &'a Bound<PyUntypedArray>) -> PyResult<Strided<'a>> {
    let dtype = array.dtype();
    let number = match (dtype.kind(), dtype.itemsize()) {
        (b'f', 4) => NumberType::F32,
        (b'f', 8) => NumberType::F64,
        (b'f', 2) => NumberType::F16,
        // NumPy has no bfloat16; Python passes it as an opaque pair of bytes.
        (b'V', 2) => NumberType::Bf16,
        (b'b', 1) => NumberType::Bool,
        (b'i', 1) => NumberType::I8,
        (b'i', 2) => NumberType::I16,
        (b'i', 4) => NumberType::I32,
        (b'i', 8) => NumberType::I64,
        (b'u', 1) => NumberType::U8,
        (b'u', 2) => NumberType::U16,
        (b'u', 4) => NumberType::U32,
        (b'u', 8) => NumberType::U64,
        _ => return Err(PyTypeError::new_err(format!("cannot read numbers of type {dtype}"))),
    };
    let element = Element { number, swapped: dtype.is_native_byteorder() == Some(false) };
    // SAFETY: NumPy's shape and strides describe elements of this size that live as long as the
    // array, which is borrowed for `'a`.
    unsafe {
        Strided::new(
            (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast(),
            element,
            array.shape(),
            array.strides(),
        )
    }
    .map_err(refusal)
}
