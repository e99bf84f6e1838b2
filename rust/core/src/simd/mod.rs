//! Vectors, and the one place that chooses their instructions.

pub mod math;
mod vector;

pub use fearless_simd::prelude::*;
pub use fearless_simd_macros::simd;
pub use vector::{MAX_LANES, Narrow, Vector, Wide};

/// The vector instructions that a call uses.
#[derive(Clone, Copy, Debug)]
pub struct Level(fearless_simd::Level);

/// Work that is written once for every [`Level`].
pub trait AtAnyLevel {
    type Output;
    fn run<S: Simd>(self, simd: S) -> Self::Output;
}

impl Level {
    /// The best that this processor has.
    pub fn detect() -> Self {
        Self(fearless_simd::Level::new())
    }

    /// What every processor of this architecture has.
    pub fn baseline() -> Self {
        Self(fearless_simd::Level::baseline())
    }

    pub fn name(self) -> &'static str {
        #[cfg(target_arch = "x86_64")]
        if self.0.as_avx2().is_some() {
            return "avx2";
        }
        "baseline"
    }

    /// Only levels that the tests can run are built, so AVX-512 machines use AVX2.
    pub(crate) fn dispatch<W: AtAnyLevel>(self, work: W) -> W::Output {
        #[cfg(target_arch = "x86_64")]
        match self.0.as_avx2() {
            Some(avx2) => work.run(avx2),
            None => work.run(self.0.as_sse2().expect("x86-64 includes SSE2")),
        }
        #[cfg(target_arch = "aarch64")]
        {
            work.run(self.0.as_neon().expect("AArch64 includes NEON"))
        }
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        fearless_simd::dispatch!(self.0, simd => work.run(simd))
    }
}

/// A method call whose last argument, a closure, is always inlined. Left as a call, it would be
/// compiled without the caller's vector instructions.
macro_rules! inlined {
    ($on:ident.$method:ident$(::<$n:tt>)?($closure:expr $(,)?)) => {
        $on.$method$(::<$n>)?(#[inline(always)] $closure)
    };
    ($on:ident.$method:ident$(::<$n:tt>)?($a:expr, $closure:expr $(,)?)) => {
        $on.$method$(::<$n>)?($a, #[inline(always)] $closure)
    };
    ($on:ident.$method:ident$(::<$n:tt>)?($a:expr, $b:expr, $closure:expr $(,)?)) => {
        $on.$method$(::<$n>)?($a, $b, #[inline(always)] $closure)
    };
    ($on:ident.$method:ident$(::<$n:tt>)?($a:expr, $b:expr, $c:expr, $closure:expr $(,)?)) => {
        $on.$method$(::<$n>)?($a, $b, $c, #[inline(always)] $closure)
    };
}
pub(crate) use inlined;

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and x86-64 includes SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// The lanes whose bits are set, in order.
pub fn lanes_of(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lane
    })
}
