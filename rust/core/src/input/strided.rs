//! One strided array of predictions.

use std::marker::PhantomData;

use super::Element;
use crate::runtime::{Outcome, Stop};

#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub length: usize,
    /// In bytes.
    pub stride: isize,
}

/// A borrowed array of shape (instances…, rows, classes).
#[derive(Clone)]
pub struct Strided<'a> {
    data: *const u8,
    pub(super) element: Element,
    /// The outermost instance axis, and any within it that do not continue its stride.
    outer: Axis,
    inner: Vec<Axis>,
    pub(super) rows: Axis,
    pub(super) classes: Axis,
    borrowed: PhantomData<&'a [u8]>,
}

// SAFETY: an array only reads, as a shared slice does.
unsafe impl Sync for Strided<'_> {}
// SAFETY: as above.
unsafe impl Send for Strided<'_> {}

impl<'a> Strided<'a> {
    /// # Safety
    /// For `'a`, an element must be readable at every index within `shape`, with `strides` in
    /// bytes from `data`. Elements may overlap and need no alignment.
    pub unsafe fn new(
        data: *const u8,
        element: Element,
        shape: &[usize],
        strides: &[isize],
    ) -> Outcome<Self> {
        let mut axes =
            shape.iter().zip(strides).map(|(&length, &stride)| Axis { length, stride }).rev();
        let (Some(classes), Some(rows)) = (axes.next(), axes.next()) else {
            return Err(Stop::Refused("an array needs an axis of rows and one of classes"));
        };
        let mut axes = axes.filter(|axis| axis.length != 1);
        let mut outer = axes.next().unwrap_or(Axis { length: 1, stride: 0 });
        let mut inner = Vec::new();
        for axis in axes {
            if axis.stride == outer.stride * outer.length as isize {
                outer.length *= axis.length;
            } else {
                inner.push(std::mem::replace(&mut outer, axis));
            }
        }
        Ok(Self { data, element, outer, inner, rows, classes, borrowed: PhantomData })
    }

    pub(super) fn instances(&self) -> usize {
        self.inner.iter().fold(self.outer.length, |count, axis| count * axis.length)
    }

    /// Shows an array of one class as two equal ones.
    pub(super) fn repeat_only_class(&mut self) {
        self.classes = Axis { length: 2, stride: 0 };
    }

    /// Where an instance's first row and class lie.
    #[inline(always)]
    pub(super) fn address(&self, mut instance: usize) -> *const u8 {
        let mut offset = 0;
        for axis in &self.inner {
            offset += (instance % axis.length) as isize * axis.stride;
            instance /= axis.length;
        }
        self.data.wrapping_offset(offset + instance as isize * self.outer.stride)
    }
}
