//! Vector loops over a tile. None knows which loss it serves.

pub mod cross_entropy;
pub mod diameter;
pub mod sums;

/// Members that a kernel takes at once: against two others that is ten sums, which with their
/// operands fill the sixteen registers of AVX2.
pub const BLOCK: usize = 5;

/// How many members a block is paired with between two looks for an interrupt.
pub const COLUMNS_PER_TICK: usize = 256;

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
                left => left.min($crate::members::kernels::BLOCK),
            };
            $crate::members::kernels::in_blocks!(@sized size, $size, $body, 1 2 3 4 5);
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
