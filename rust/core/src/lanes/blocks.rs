//! A few rows at a time, so that their sums stay in registers.

use super::Panel;
use crate::simd::Vector;

/// Members that a kernel takes at once: against two others that is ten sums, which with their
/// operands fill the sixteen registers of AVX2.
pub const BLOCK: usize = 5;

/// Runs `$body` for blocks of at most [`BLOCK`] that cover `0..$count`, with `$first` as each
/// block's start and its size as the constant `$size`. The sizes are as even as they can be.
macro_rules! in_blocks {
    ($count:expr, |$first:ident, $size:ident| $body:expr) => {{
        let count: usize = $count;
        let mut $first = 0;
        while $first < count {
            let size = match count - $first {
                6 => 3,
                7 | 8 => 4,
                left => left.min($crate::lanes::BLOCK),
            };
            $crate::lanes::in_blocks!(@sized size, $size, $body, 1 2 3 4 5);
            $first += size;
        }
    }};
    (@sized $value:ident, $size:ident, $body:expr, $($n:literal)*) => {
        match $value {
            $($n => {
                const $size: usize = $n;
                $body
            })*
            _ => unreachable!(),
        }
    };
}
pub(crate) use in_blocks;

/// `N` rows from `first` on. Cutting them by the caller's `depth` spares its loop the bounds checks.
#[inline(always)]
pub fn block<V: Vector, const N: usize>(rows: &Panel<V>, first: usize, depth: usize) -> [&[V]; N] {
    let mut rest = &rows.vectors()[first * depth..];
    let mut block = [rest; N];
    for row in &mut block {
        (*row, rest) = rest.split_at(depth);
    }
    block
}
