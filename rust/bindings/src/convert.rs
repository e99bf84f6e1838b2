//! Python's arguments as the core's types.

use credaluq_core::{Block, Costs, Element, Kind, LOSS_NAMES, LossSpec, Measure};
use numpy::npyffi::_PyArray_GET_ITEM_DATA;
use numpy::prelude::*;
use numpy::{PyReadonlyArray2, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

pub fn unknown(name: &str) -> PyErr {
    PyValueError::new_err(format!("unknown name {name:?}"))
}

pub fn measure_named(name: &str) -> PyResult<Measure> {
    Measure::from_name(name).ok_or_else(|| unknown(name))
}

/// Actions by classes, in C order.
pub type CostArray<'py> = PyReadonlyArray2<'py, f64>;

pub fn costs_from(array: CostArray) -> PyResult<Costs> {
    Ok(Costs::new(array.as_slice()?, array.shape()[1]))
}

/// A loss's name, or an array of costs.
pub struct Loss(pub LossSpec);

impl<'py> FromPyObject<'_, 'py> for Loss {
    type Error = PyErr;

    fn extract(loss: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let Ok(name) = loss.extract::<&str>() else {
            return Ok(Self(LossSpec::Costs(costs_from(loss.extract()?)?)));
        };
        let known = LOSS_NAMES.iter().find(|&&known| known == name);
        known.map(|known| Self(LossSpec::Named(known))).ok_or_else(|| unknown(name))
    }
}

/// Borrows an array of shape (instances…, members, classes), whatever its strides.
pub fn block<'a>(array: &'a Bound<PyUntypedArray>) -> PyResult<Block<'a>> {
    let dtype = array.dtype();
    let kind = match (dtype.kind(), dtype.itemsize()) {
        (b'f', 4) => Kind::F32,
        (b'f', 8) => Kind::F64,
        (b'f', 2) => Kind::F16,
        // NumPy has no bfloat16; Python passes it as an opaque pair of bytes.
        (b'V', 2) => Kind::Bf16,
        (b'b', 1) => Kind::Bool,
        (b'i', 1) => Kind::I8,
        (b'i', 2) => Kind::I16,
        (b'i', 4) => Kind::I32,
        (b'i', 8) => Kind::I64,
        (b'u', 1) => Kind::U8,
        (b'u', 2) => Kind::U16,
        (b'u', 4) => Kind::U32,
        (b'u', 8) => Kind::U64,
        _ => return Err(PyTypeError::new_err(format!("cannot read numbers of type {dtype}"))),
    };
    let element = Element { kind, swapped: dtype.is_native_byteorder() == Some(false) };
    // SAFETY: NumPy's shape and strides describe elements of this size that live as long as the
    // array, which is borrowed for `'a`.
    Ok(unsafe {
        Block::new(
            (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast(),
            element,
            array.shape(),
            array.strides(),
        )
    })
}
