//! The loop for each operation and type, with NumPy's results.

use bytemuck::Pod;

use super::row::{Lanes, Row, with_size};
use crate::dtype::DType;
use crate::elementwise::program::Operation;
use crate::maths::vectorised;

/// Computes some lanes of a row from up to three others.
pub type RowLoop = fn(&mut Row, [&Row; 3], &Lanes);

#[inline(always)]
fn map<T: Pod, U: Pod>(out: &mut Row, [a, b, _]: [&Row; 3], lanes: &Lanes, function: impl Fn(T, T) -> U) {
    let (out, a, b) = (out.get_mut::<U>(lanes), a.get::<T>(lanes), b.get::<T>(lanes));
    vectorised(
        #[inline(always)]
        || out.iter_mut().zip(a).zip(b).for_each(|((out, a), b)| *out = function(*a, *b)),
    );
}

/// Makes a `RowLoop` from the expression for one lane.
macro_rules! each {
    ($T:ty, |$a:ident| $body:expr) => {
        each!($T, |$a, _b| $body)
    };
    ($T:ty, |$a:ident, $b:ident| $body:expr) => {
        |out, rows, lanes| {
            map(
                out,
                rows,
                lanes,
                #[inline(always)]
                |$a: $T, $b: $T| $body,
            )
        }
    };
}

/// Evaluates `$body` with `$T` as the Rust type of a `DType`, for the types that are listed.
macro_rules! with_type {
    ($dtype:expr, integers, $T:ident => $body:expr) => {
        with_type!($dtype, [Bool u8, Int8 i8, Int16 i16, Int32 i32, Int64 i64, UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64], $T => $body)
    };
    ($dtype:expr, floats, $T:ident => $body:expr) => { with_type!($dtype, [Float32 f32, Float64 f64], $T => $body) };
    ($dtype:expr, all, $T:ident => $body:expr) => {
        if $dtype.is_float() { with_type!($dtype, floats, $T => $body) } else { with_type!($dtype, integers, $T => $body) }
    };
    ($dtype:expr, [$($name:ident $type:ty),*], $T:ident => $body:expr) => {
        match $dtype {
            $(DType::$name => { type $T = $type; $body })*
            _ => None,
        }
    };
}

/// Returns the loop of an operation on operands of type `dtype`. Inputs, constants, loads and functions have none.
pub fn row_loop(operation: Operation, dtype: DType, result_type: DType) -> Option<RowLoop> {
    match operation {
        Operation::Cast => cast(dtype, result_type),
        Operation::Where => Some(with_size!(dtype.size(), T => select::<T>)),
        Operation::Invert if dtype == DType::Bool => Some(each!(u8, |a| a ^ 1)),
        Operation::Less => with_type!(dtype, all, T => Some(each!(T, |a, b| u8::from(a < b)))),
        Operation::LessEqual => with_type!(dtype, all, T => Some(each!(T, |a, b| u8::from(a <= b)))),
        _ if dtype.is_float() => float_loop(operation, dtype),
        _ => signless_loop(operation, dtype.size()).or_else(|| integer_loop(operation, dtype)),
    }
}

fn select<T: Pod>(out: &mut Row, [condition, a, b]: [&Row; 3], lanes: &Lanes) {
    let (out, conditions) = (out.get_mut::<T>(lanes), condition.get::<u8>(lanes));
    let pairs = a.get::<T>(lanes).iter().zip(b.get::<T>(lanes));
    vectorised(
        #[inline(always)]
        || {
            for ((out, condition), (&a, &b)) in out.iter_mut().zip(conditions).zip(pairs) {
                *out = std::hint::select_unpredictable(*condition != 0, a, b);
            }
        },
    );
}

/// Copies the lanes of `source` in which `mask` is true.
pub fn blend(size: usize, out: &mut Row, mask: &Row, source: &Row, lanes: &Lanes) {
    with_size!(size, T => {
        let (out, pairs) = (out.get_mut::<T>(lanes), mask.get::<u8>(lanes).iter().zip(source.get::<T>(lanes)));
        vectorised(
            #[inline(always)]
            || {
                for (out, (&mask, &value)) in out.iter_mut().zip(pairs) {
                    *out ^= (*out ^ value) & T::from(mask).wrapping_neg();
                }
            },
        );
    });
}

/// A float becomes an integer through 64 bits, so that it wraps as in NumPy on x86-64 wherever that is defined.
#[allow(clippy::unnecessary_cast, reason = "the casts are written for all pairs of types")]
fn cast(from: DType, to: DType) -> Option<RowLoop> {
    with_type!(from, all, T => Some(match to {
        DType::Bool => each!(T, |a| u8::from(a != T::default())),
        DType::Float32 => each!(T, |a| a as f32),
        DType::Float64 => each!(T, |a| a as f64),
        DType::UInt64 if from.is_float() => each!(T, |a| a as u64),
        _ => with_size!(to.size(), U => each!(T, |a| a as i64 as U)),
    }))
}

fn float_loop(operation: Operation, dtype: DType) -> Option<RowLoop> {
    with_type!(dtype, floats, T => Some(match operation {
        Operation::Add => each!(T, |a, b| a + b),
        Operation::Subtract => each!(T, |a, b| a - b),
        Operation::Multiply => each!(T, |a, b| a * b),
        Operation::Divide => each!(T, |a, b| a / b),
        Operation::Minimum => each!(T, |a, b| if (a < b) | a.is_nan() { a } else { b }),
        Operation::Maximum => each!(T, |a, b| if (a > b) | a.is_nan() { a } else { b }),
        Operation::Negative => each!(T, |a| -a),
        Operation::Absolute => each!(T, |a| a.abs()),
        Operation::Equal => each!(T, |a, b| u8::from(a == b)),
        Operation::NotEqual => each!(T, |a, b| u8::from(a != b)),
        Operation::Sqrt => each!(T, |a| a.sqrt()),
        Operation::Floor => each!(T, |a| a.floor()),
        Operation::Ceil => each!(T, |a| a.ceil()),
        Operation::Rint => each!(T, |a| a.round_ties_even()),
        Operation::Trunc => each!(T, |a| a.trunc()),
        Operation::Copysign => each!(T, |a, b| a.copysign(b)),
        _ => return None,
    }))
}

/// Returns the loop of an operation that gives the same bits for signed and unsigned integers.
fn signless_loop(operation: Operation, size: usize) -> Option<RowLoop> {
    with_size!(size, T => Some(match operation {
        Operation::Add => each!(T, |a, b| a.wrapping_add(b)),
        Operation::Subtract => each!(T, |a, b| a.wrapping_sub(b)),
        Operation::Multiply => each!(T, |a, b| a.wrapping_mul(b)),
        Operation::Negative => each!(T, |a| a.wrapping_neg()),
        Operation::Equal => each!(T, |a, b| u8::from(a == b)),
        Operation::NotEqual => each!(T, |a, b| u8::from(a != b)),
        Operation::BitwiseAnd => each!(T, |a, b| a & b),
        Operation::BitwiseOr => each!(T, |a, b| a | b),
        Operation::BitwiseXor => each!(T, |a, b| a ^ b),
        Operation::Invert => each!(T, |a| !a),
        Operation::LeftShift => each!(T, |a, b| if b < 8 * size_of::<T>() as T { a << b } else { 0 }),
        Operation::Power => each!(T, |base, exponent| {
            let (mut power, mut square, mut rest): (T, T, T) = (1, base, exponent);
            while rest != 0 {
                power = if rest & 1 == 1 { power.wrapping_mul(square) } else { power };
                (square, rest) = (square.wrapping_mul(square), rest >> 1);
            }
            power
        }),
        _ => return None,
    }))
}

#[allow(clippy::unnecessary_cast, reason = "the casts are written for all integer types")]
fn integer_loop(operation: Operation, dtype: DType) -> Option<RowLoop> {
    with_type!(dtype, integers, T => {
        #[inline(always)]
        fn is_negative(a: T) -> bool {
            a < T::default()
        }
        /// Returns the quotient rounded down, and the remainder with the divisor's sign. Both are 0 for a divisor of 0.
        #[inline(always)]
        fn floor_div_mod(a: T, b: T) -> (T, T) {
            if b == 0 {
                return (0, 0);
            }
            let (quotient, rest) = (a.wrapping_div(b), a.wrapping_rem(b));
            if rest != 0 && is_negative(rest ^ b) { (quotient - 1, rest + b) } else { (quotient, rest) }
        }
        Some(match operation {
            Operation::Minimum => each!(T, |a, b| a.min(b)),
            Operation::Maximum => each!(T, |a, b| a.max(b)),
            Operation::Absolute => each!(T, |a| if is_negative(a) { a.wrapping_neg() } else { a }),
            Operation::FloorDivide => each!(T, |a, b| floor_div_mod(a, b).0),
            Operation::Remainder => each!(T, |a, b| floor_div_mod(a, b).1),
            Operation::Fmod => each!(T, |a, b| a.checked_rem(b).unwrap_or(0)),
            Operation::RightShift => each!(T, |a, b| a.unbounded_shr((b as u64).min(64) as u32)),
            _ => return None,
        })
    })
}
