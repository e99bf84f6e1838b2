//! The number types that predictions come in.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Bf16,
    F16,
    F32,
    F64,
}

impl NumberType {
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::Bf16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub(crate) fn is_narrow_float(self) -> bool {
        matches!(self, Self::Bf16 | Self::F16 | Self::F32)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Element {
    pub number: NumberType,
    /// The bytes are in the order that this machine does not use.
    pub swapped: bool,
}

/// A type that can be read from any bytes.
pub(super) trait Stored: Copy {
    const TYPE: NumberType;

    fn value(self) -> f64;
}

macro_rules! stored_as_is {
    ($($number:ident $type:ty),*) => {$(
        impl Stored for $type {
            const TYPE: NumberType = NumberType::$number;

            #[inline(always)]
            fn value(self) -> f64 {
                self as f64
            }
        }
    )*};
}
stored_as_is!(I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Flag(u8);

impl Stored for Flag {
    const TYPE: NumberType = NumberType::Bool;

    #[inline(always)]
    fn value(self) -> f64 {
        self.0.min(1).into()
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Bf16(u16);

impl Stored for Bf16 {
    const TYPE: NumberType = NumberType::Bf16;

    #[inline(always)]
    fn value(self) -> f64 {
        f32::from_bits(u32::from(self.0) << 16).into()
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct F16(u16);

impl Stored for F16 {
    const TYPE: NumberType = NumberType::F16;

    /// Without branches or calls, so that a run of them converts in vector lanes.
    #[inline(always)]
    fn value(self) -> f64 {
        let (sign, rest) = (u32::from(self.0 & 0x8000) << 16, u32::from(self.0 & 0x7fff));
        let magnitude = match rest {
            ..0x400 => (rest as f32 / (1 << 24) as f32).to_bits(),
            0x7c00.. => (rest << 13) | 0x7f80_0000,
            _ => (rest << 13) + (112 << 23),
        };
        f32::from_bits(sign | magnitude).into()
    }
}

/// Reads one number.
///
/// # Safety
/// `size_of::<T>()` bytes at `address` must be readable; they need no alignment.
#[inline(always)]
pub(super) unsafe fn read<T: Stored, const SWAPPED: bool>(address: *const u8) -> f64 {
    // SAFETY: the caller vouches for the bytes, and a `Stored` is valid in any order of any bytes.
    unsafe {
        let mut stored = address.cast::<T>().read_unaligned();
        if SWAPPED {
            std::slice::from_raw_parts_mut((&raw mut stored).cast::<u8>(), size_of::<T>())
                .reverse();
        }
        stored.value()
    }
}
