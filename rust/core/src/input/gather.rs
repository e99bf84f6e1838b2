//! Copies instances from any layout and number type into a tile's vectors.

use super::block::{Axis, Block};
use super::element::{Bf16, F16, Flag, Stored, read};
use super::{Kind, Sets};
use crate::runtime::{Outcome, Watch};
use crate::simd::*;
use crate::tile::{Rows, Shape};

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

impl Sets<'_> {
    /// Fills `rows` from `instances`. Spare lanes repeat the last instance or class, so they are
    /// as valid as the rest and change no minimum or maximum.
    #[simd]
    pub(crate) fn gather<V: Vector>(
        &self,
        shape: &Shape<V>,
        instances: &[usize],
        rows: &mut Rows<V>,
        watch: &Watch,
    ) -> Outcome {
        assert!(instances.iter().all(|&instance| instance < self.instances));
        assert_eq!((shape.members, shape.classes), (self.members, self.classes));
        let mut out = rows.vectors_mut();
        for block in &self.blocks {
            let (mine, rest) = out.split_at_mut(block.members.length * shape.depth);
            out = rest;
            let mut grid = Grid {
                lanes: [std::ptr::null(); MAX_LANES],
                outer: Walk::along(block.members, shape.depth),
                inner: Walk::along(block.classes, 1),
            };
            if !shape.across_classes {
                for lane in 0..V::LEN {
                    grid.lanes[lane] = block.address(instances[lane.min(instances.len() - 1)]);
                }
                // SAFETY: each lane starts at an instance and walks its members and classes.
                unsafe { fill(shape.simd, block, &grid, mine, watch)? };
                continue;
            }
            let (start, stride) = (block.address(instances[0]), block.classes.stride);
            let whole = shape.classes / V::LEN;
            for (first, length) in [(0, whole), (whole, shape.depth - whole)] {
                if length > 0 {
                    for lane in 0..V::LEN {
                        let class = (first * V::LEN + lane).min(shape.classes - 1);
                        grid.lanes[lane] = start.wrapping_offset(class as isize * stride);
                    }
                    grid.inner = Walk { length, stride: V::LEN as isize * stride, step: 1 };
                    // SAFETY: whole vectors end within the classes, and the last one is clamped.
                    unsafe { fill(shape.simd, block, &grid, &mut mine[first..], watch)? };
                }
            }
        }
        Ok(())
    }
}

/// # Safety
/// Every address of `grid` must hold an element of `block`.
#[inline(always)]
unsafe fn fill<V: Vector>(
    simd: V::Simd,
    block: &Block,
    grid: &Grid,
    out: &mut [V],
    watch: &Watch,
) -> Outcome {
    macro_rules! by_type {
        ($($kind:ident $type:ty),*) => {
            match (block.element.kind, block.element.swapped) {
                $((Kind::$kind, false) => fill_from::<V, $type, false>,
                  (Kind::$kind, true) => fill_from::<V, $type, true>,)*
            }
        };
    }
    let fill_from = by_type!(
        Bool Flag, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64,
        Bf16 Bf16, F16 F16, F32 f32, F64 f64
    );
    // SAFETY: the caller vouches for the addresses, and the type is the block's.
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
    let Grid { lanes, mut outer, mut inner } = *grid;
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

    for i in 0..outer.length {
        let (base, out) = (i as isize * outer.stride, &mut out[i * outer.step..]);
        if adjacent {
            for j in 0..inner.length {
                let first = lanes[0].wrapping_offset(base + j as isize * inner.stride);
                out[j * inner.step] = V::from_fn(
                    simd,
                    #[inline(always)]
                    |lane| value(first.wrapping_add(lane * size_of::<T>())),
                );
            }
        } else if inner.stride == size && inner.length >= 4 {
            for quad in 0..inner.length.div_ceil(4) {
                // The last four overlap their neighbours, so as not to pass the end.
                let j = (4 * quad).min(inner.length - 4);
                let vectors = V::transpose(
                    simd,
                    #[inline(always)]
                    |lane| {
                        let first = lanes[lane].wrapping_offset(base + j as isize * size);
                        let next = |n| value(first.wrapping_offset(n * size));
                        [next(0), next(1), next(2), next(3)]
                    },
                );
                for n in 0..4 {
                    out[(j + n) * inner.step] = vectors[n];
                }
            }
        } else {
            for j in 0..inner.length {
                let offset = base + j as isize * inner.stride;
                out[j * inner.step] = V::from_fn(
                    simd,
                    #[inline(always)]
                    |lane| value(lanes[lane].wrapping_offset(offset)),
                );
            }
        }
        watch.tick(inner.length)?;
    }
    Ok(())
}
