//! The element types of arrays, by NumPy's names.

use std::fmt;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use warpline::arrays::internal::axis::ScalarType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Float64,
}

/// Each type with its name, NumPy's letter for its kind, and its size in bytes, in the order of the variants.
const TYPES: [(DType, &str, u8, usize); 11] = [
    (DType::Bool, "bool", b'b', 1),
    (DType::Int8, "int8", b'i', 1),
    (DType::Int16, "int16", b'i', 2),
    (DType::Int32, "int32", b'i', 4),
    (DType::Int64, "int64", b'i', 8),
    (DType::UInt8, "uint8", b'u', 1),
    (DType::UInt16, "uint16", b'u', 2),
    (DType::UInt32, "uint32", b'u', 4),
    (DType::UInt64, "uint64", b'u', 8),
    (DType::Float32, "float32", b'f', 4),
    (DType::Float64, "float64", b'f', 8),
];

impl DType {
    pub fn from_name(name: &str) -> PyResult<Self> {
        TYPES.iter().find(|row| row.1 == name).map(|row| row.0).ok_or_else(|| unsupported(name))
    }

    pub fn from_kind(kind: u8, size: usize) -> Option<Self> {
        TYPES.iter().find(|row| (row.2, row.3) == (kind, size)).map(|row| row.0)
    }

    /// Reads a type as the array interfaces write it, such as `<f4`. Big-endian types give `None`.
    pub fn from_typestr(text: &str) -> Option<Self> {
        match text.as_bytes() {
            [b'<' | b'|' | b'=', kind, size @ b'1'..=b'8'] => Self::from_kind(*kind, usize::from(size - b'0')),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        TYPES[self as usize].1
    }

    /// Returns `b`, `i`, `u` or `f`.
    pub fn kind(self) -> u8 {
        TYPES[self as usize].2
    }

    pub fn size(self) -> usize {
        TYPES[self as usize].3
    }

    pub fn is_float(self) -> bool {
        self.kind() == b'f'
    }

    pub fn is_signed(self) -> bool {
        self.kind() == b'i'
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind(), b'i' | b'u')
    }

    /// Returns the type that the main crate's kernels see. A bool is a byte.
    pub fn scalar_type(self) -> ScalarType {
        match self {
            Self::Bool | Self::UInt8 => ScalarType::U8,
            Self::UInt16 => ScalarType::U16,
            Self::UInt32 => ScalarType::U32,
            Self::UInt64 => ScalarType::U64,
            Self::Int8 => ScalarType::I8,
            Self::Int16 => ScalarType::I16,
            Self::Int32 => ScalarType::I32,
            Self::Int64 => ScalarType::I64,
            Self::Float32 => ScalarType::F32,
            Self::Float64 => ScalarType::F64,
        }
    }

    pub fn typestr(self) -> String {
        format!("{}{}{}", if self.size() == 1 { '|' } else { '<' }, char::from(self.kind()), self.size())
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Returns the error for an array whose type has this name, and is not one of ours.
pub fn unsupported(name: &str) -> PyErr {
    let remedy = match name {
        _ if name.starts_with("complex") => "pass its .real and .imag as two arrays",
        _ if name.contains("float16") => "convert it to float32 first",
        _ => "convert it to one of those first",
    };
    PyTypeError::new_err(format!("arrays hold bool, integers, float32 or float64, and this one holds {name}; {remedy}"))
}
