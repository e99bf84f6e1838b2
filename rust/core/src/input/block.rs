//! One strided array of predictions.

use std::marker::PhantomData;

use super::Element;

#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub length: usize,
    /// In bytes.
    pub stride: isize,
}

/// A borrowed array of shape (instances…, members, classes).
#[derive(Clone)]
pub struct Block<'a> {
    data: *const u8,
    pub(super) element: Element,
    /// The outermost instance axis, and any within it that do not continue its stride.
    outer: Axis,
    inner: Vec<Axis>,
    pub(super) members: Axis,
    pub(super) classes: Axis,
    borrowed: PhantomData<&'a [u8]>,
}

// SAFETY: a block only reads, as a shared slice does.
unsafe impl Sync for Block<'_> {}
// SAFETY: as above.
unsafe impl Send for Block<'_> {}

impl<'a> Block<'a> {
    /// # Safety
    /// For `'a`, an element must be readable at every index within `shape`, with `strides` in
    /// bytes from `data`. Elements may overlap and need no alignment.
    ///
    /// # Panics
    /// With fewer than two axes.
    pub unsafe fn new(
        data: *const u8,
        element: Element,
        shape: &[usize],
        strides: &[isize],
    ) -> Self {
        let mut axes =
            shape.iter().zip(strides).map(|(&length, &stride)| Axis { length, stride }).rev();
        let (Some(classes), Some(members)) = (axes.next(), axes.next()) else {
            panic!("a block has a member axis and a class axis")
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
        Self { data, element, outer, inner, members, classes, borrowed: PhantomData }
    }

    /// C-ordered values of shape (instances, members, classes).
    #[cfg(test)]
    pub fn from_slice(values: &'a [f64], members: usize, classes: usize) -> Self {
        let shape = [values.len() / (members * classes), members, classes];
        let strides = [members * classes * 8, classes * 8, 8].map(|bytes| bytes as isize);
        let element = Element { kind: super::Kind::F64, swapped: false };
        // SAFETY: the shape covers at most `values`, which is borrowed for `'a`.
        unsafe { Self::new(values.as_ptr().cast(), element, &shape, &strides) }
    }

    pub(super) fn instances(&self) -> usize {
        self.inner.iter().fold(self.outer.length, |count, axis| count * axis.length)
    }

    /// Shows a block of one class as two equal ones.
    pub(super) fn repeat_only_class(&mut self) {
        assert_eq!(self.classes.length, 1);
        self.classes = Axis { length: 2, stride: 0 };
    }

    /// Where an instance's first member and class lie.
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
