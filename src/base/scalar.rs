//! NumPy's integer and floating-point types, and the order in which they sort.

use super::element::Type;

/// The type of an array's elements. The variants must stay in the order of `Scalar` in
/// kernels/library/arrays/elements.cuh, and of `SampleType` in kernels/library/dewarp.cu.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are Rust's")]
pub enum ScalarType {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

impl ScalarType {
    /// Returns the size of an element.
    pub fn bytes(self) -> usize {
        [1, 1, 2, 2, 4, 4, 8, 8, 4, 8][self as usize]
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(crate) fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Returns the 64-bit type of the same kind, in which partial results are kept.
    pub(crate) fn widened(self) -> Self {
        match self {
            _ if self.is_float() => Self::F64,
            _ if self.is_unsigned() => Self::U64,
            _ => Self::I64,
        }
    }

    pub(crate) fn order(self) -> KeyOrder {
        let sign = 1 << (8 * self.bytes() - 1);
        match self {
            Self::F32 => KeyOrder::Float { sign, infinity: f32::INFINITY.to_bits().into() },
            Self::F64 => KeyOrder::Float { sign, infinity: f64::INFINITY.to_bits() },
            _ => KeyOrder::Integer { flip: if self.is_unsigned() { 0 } else { sign } },
        }
    }
}

impl From<Type> for ScalarType {
    fn from(element: Type) -> Self {
        match element {
            Type::U8 => Self::U8,
            Type::I32 => Self::I32,
            Type::I64 => Self::I64,
            Type::F32 => Self::F32,
        }
    }
}

/// Maps the bits of elements to unsigned keys of the same width, which sort as NumPy sorts the elements.
#[derive(Clone, Copy, Debug)]
pub enum KeyOrder {
    Integer { flip: u64 },
    Float { sign: u64, infinity: u64 },
}

impl KeyOrder {
    /// Both zeros get one key, and every NaN gets the highest.
    #[inline(always)]
    pub fn key(self, bits: u64) -> u64 {
        match self {
            Self::Integer { flip } => bits ^ flip,
            Self::Float { sign, infinity } => {
                let magnitude = bits & (sign - 1);
                let key = std::hint::select_unpredictable(bits & sign == 0, sign + magnitude, sign - magnitude);
                if magnitude > infinity { sign | (sign - 1) } else { key }
            }
        }
    }

    /// Returns the bits that an integer's key inverts, which is 0 for a float.
    pub fn flip(self) -> u64 {
        if let Self::Integer { flip } = self { flip } else { 0 }
    }
}
