//! Copies instances from any layout and number type into vectors.

use super::element::{Bf16, F16, Flag, Stored, read};
use super::strided::{Axis, Strided};
use super::{Batch, NumberType};
use crate::lanes::{Panel, Shape};
use crate::runtime::{Outcome, Watch};
use crate::simd::*;

/// Vectors to fill: lane l of vector (i, j) comes from `lanes[l]` plus i and j strides.
struct Grid {
    lanes: [*const u8; MAX_LANES],
    outer: Walk,
    inner: Walk,
}

/// An axis of the input, and how far one step along it moves in the tile.
#[derive(Clone, Copy)]
struct Walk {
    length: usize,
    stride: isize,
    step: usize,
}

impl Walk {
    fn along(axis: Axis, step: usize) -> Self {
        Self { length: axis.length, stride: axis.stride, step }
    }
}

impl Batch<'_> {
    /// Fills `rows` from ascending `instances`. Spare lanes repeat the last instance or class, so they are
    /// as valid as the rest and change no minimum or maximum.
    #[inline(always)]
    pub(crate) fn gather<V: Vector>(
        &self,
        shape: &Shape<V>,
        instances: &[usize],
        rows: &mut Panel<V>,
        watch: &Watch,
    ) -> Outcome {
        // Clamped, every lane lies within the input whatever the caller passes.
        let last = instances[instances.len() - 1];
        assert!(last < self.instances);
        assert_eq!((shape.members, shape.classes), (self.rows, self.classes));
        let mut out = rows.vectors_mut();
        for array in &self.arrays {
            let (mine, rest) = out.split_at_mut(array.rows.length * shape.depth);
            out = rest;
            let mut grid = Grid {
                lanes: [std::ptr::null(); MAX_LANES],
                outer: Walk::along(array.rows, shape.depth),
                inner: Walk::along(array.classes, 1),
            };
            if !shape.across_classes {
                for lane in 0..V::LEN {
                    grid.lanes[lane] =
                        array.address(instances.get(lane).map_or(last, |&i| i.min(last)));
                }
                // SAFETY: each lane starts at an instance and walks its rows and classes.
                unsafe { fill(shape.simd, array, &grid, mine, watch)? };
                continue;
            }
            let (start, stride) = (array.address(last), array.classes.stride);
            let copy = match (array.element.number, array.element.swapped, stride) {
                (NumberType::F32, false, 4) => Some(copy_rows::<V, f32> as CopyRows<V>),
                (NumberType::F64, false, 8) => Some(copy_rows::<V, f64> as CopyRows<V>),
                _ => None,
            };
            if let Some(copy) = copy {
                // SAFETY: the instance's rows hold adjacent numbers of this type.
                unsafe { copy(shape, start, array.rows.stride, mine, watch)? };
                continue;
            }
            let whole = shape.classes / V::LEN;
            for (first, length) in [(0, whole), (whole, shape.depth - whole)] {
                if length > 0 {
                    for lane in 0..V::LEN {
                        let class = (first * V::LEN + lane).min(shape.classes - 1);
                        grid.lanes[lane] = start.wrapping_offset(class as isize * stride);
                    }
                    grid.inner = Walk { length, stride: V::LEN as isize * stride, step: 1 };
                    // SAFETY: whole vectors end within the classes, and the last one is clamped.
                    unsafe { fill(shape.simd, array, &grid, &mut mine[first..], watch)? };
                }
            }
        }
        Ok(())
    }

    /// Points `rows` at an instance's rows where they lie, if all are runs of `V`'s own numbers.
    #[inline(always)]
    pub(crate) fn borrow_rows<'b, V: Vector>(
        &'b self,
        instance: usize,
        rows: &mut [&'b [V::Element]],
    ) -> bool {
        assert!(instance < self.instances);
        let mut rows = rows.iter_mut();
        for array in &self.arrays {
            let adjacent = array.classes.stride == size_of::<V::Element>() as isize;
            if !adjacent || array.element.number != V::TYPE || array.element.swapped {
                return false;
            }
            let mut start = array.address(instance).cast::<V::Element>();
            for row in rows.by_ref().take(array.rows.length) {
                if !start.is_aligned() {
                    return false;
                }
                // SAFETY: a row of the instance starts here, with an adjacent number for each class.
                *row = unsafe { std::slice::from_raw_parts(start, self.classes) };
                start = start.wrapping_byte_offset(array.rows.stride);
            }
        }
        true
    }

    /// For each row, its share of the memory that a tile soon after `instance`'s will read. It
    /// is a hint, and right where a tile's input is one stretch, or one for each row.
    #[inline(always)]
    pub(crate) fn upcoming<V: Vector>(
        &self,
        shape: &Shape<V>,
        instance: usize,
        out: &mut [*const u8],
    ) {
        let ahead = if shape.members * shape.depth < 128 { 2 } else { 1 };
        let later = (instance + ahead * shape.instances()).min(self.instances - 1);
        let mut out = out.iter_mut();
        for array in &self.arrays {
            let share = shape.instances() * array.classes.length * array.element.number.size();
            let step = array.rows.stride.max(share as isize);
            let mut address = array.address(later);
            for out in out.by_ref().take(array.rows.length) {
                (*out, address) = (address, address.wrapping_offset(step));
            }
        }
    }
}

type CopyRows<V> = unsafe fn(&Shape<V>, *const u8, isize, &mut [V], &Watch) -> Outcome;

/// The commonest case for a tile of one instance, without the cost of setting up a grid.
///
/// # Safety
/// For each row of `out`, `stride` bytes apart from `start` on, there must be a `T` for each class.
#[simd]
unsafe fn copy_rows<V: Vector, T: Stored>(
    shape: &Shape<V>,
    mut start: *const u8,
    stride: isize,
    out: &mut [V],
    watch: &Watch,
) -> Outcome {
    let (last, tail) = (shape.classes - 1, (shape.depth - 1) * V::LEN);
    for row in out.chunks_exact_mut(shape.depth) {
        // SAFETY: whole vectors end within the classes, and the last one is clamped.
        let number = |class: usize| unsafe { read::<T, false>(start.add(class * size_of::<T>())) };
        let value = |class: usize| V::narrow(number(class));
        for (d, out) in row[..shape.depth - 1].iter_mut().enumerate() {
            *out = V::from_fn(shape.simd, |lane| value(d * V::LEN + lane));
        }
        row[shape.depth - 1] = V::from_fn(shape.simd, |lane| value(last.min(tail + lane)));
        start = start.wrapping_offset(stride);
        watch.tick(shape.depth)?;
    }
    Ok(())
}

/// # Safety
/// Every address of `grid` must hold an element of `array`.
#[inline(always)]
unsafe fn fill<V: Vector>(
    simd: V::Simd,
    array: &Strided,
    grid: &Grid,
    out: &mut [V],
    watch: &Watch,
) -> Outcome {
    macro_rules! by_type {
        ($($type:ty),*) => {
            match (array.element.number, array.element.swapped) {
                $((<$type>::TYPE, false) => fill_from::<V, $type, false>,
                  (<$type>::TYPE, true) => fill_from::<V, $type, true>,)*
            }
        };
    }
    let fill_from = by_type!(Flag, i8, i16, i32, i64, u8, u16, u32, u64, Bf16, F16, f32, f64);
    // SAFETY: the caller vouches for the addresses, and the type is the array's.
    unsafe { fill_from(simd, grid, out, watch) }
}

/// # Safety
/// Every address of `grid` must hold a `T`.
#[simd]
unsafe fn fill_from<V: Vector, T: Stored, const SWAPPED: bool>(
    simd: V::Simd,
    grid: &Grid,
    out: &mut [V],
    watch: &Watch,
) -> Outcome {
    let (lanes, mut outer, mut inner) = (&grid.lanes, grid.outer, grid.inner);
    let size = size_of::<T>() as isize;
    let mut adjacent = true;
    for lane in 1..V::LEN {
        adjacent &= lanes[lane] == lanes[0].wrapping_offset(lane as isize * size);
    }
    if !adjacent && outer.stride == size && (inner.stride != size || inner.length < outer.length) {
        (outer, inner) = (inner, outer);
    }
    if outer.stride == inner.length as isize * inner.stride
        && outer.step == inner.length * inner.step
    {
        inner.length *= std::mem::replace(&mut outer.length, 1);
    }
    // SAFETY: each use below names a lane's address plus whole strides within both lengths.
    let value = |address| V::narrow(unsafe { read::<T, SWAPPED>(address) });
    let native = !SWAPPED && T::TYPE == V::TYPE;
    assert!((outer.length - 1) * outer.step + (inner.length - 1) * inner.step < out.len());
    let out = out.as_mut_ptr();

    for i in 0..outer.length {
        let base = i as isize * outer.stride;
        // SAFETY: j stays below the inner length, so the assertion above covers the position.
        let store =
            |j: usize, vector: V| unsafe { out.add(i * outer.step + j * inner.step).write(vector) };
        if adjacent {
            for j in 0..inner.length {
                let first = lanes[0].wrapping_offset(base + j as isize * inner.stride);
                store(j, V::from_fn(simd, |lane| value(first.wrapping_add(lane * size_of::<T>()))));
            }
        } else if inner.stride == size && inner.length >= 4 {
            for quad in 0..inner.length.div_ceil(4) {
                // The last four overlap their neighbours, so as not to pass the end.
                let j = (4 * quad).min(inner.length - 4);
                let vectors = V::transpose(simd, |lane| {
                    let first = lanes[lane].wrapping_offset(base + j as isize * size);
                    if native {
                        // SAFETY: these are four adjacent elements of the vector's own type.
                        return unsafe { first.cast::<[V::Element; 4]>().read_unaligned() };
                    }
                    let next = |n| value(first.wrapping_offset(n * size));
                    [next(0), next(1), next(2), next(3)]
                });
                for n in 0..4 {
                    store(j + n, vectors[n]);
                }
            }
        } else {
            for j in 0..inner.length {
                let offset = base + j as isize * inner.stride;
                store(j, V::from_fn(simd, |lane| value(lanes[lane].wrapping_offset(offset))));
            }
        }
        watch.tick(inner.length)?;
    }
    Ok(())
}
