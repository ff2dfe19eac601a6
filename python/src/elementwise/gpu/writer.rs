//! Collects the lines and the registers of a PTX kernel.

use crate::dtype::DType;

/// The prefix and the PTX type of each class of registers. The prefixes are unlike those inside `maths`'s blocks.
const CLASSES: [(&str, &str); 4] = [("%int", "b32"), ("%long", "b64"), ("%float", "f32"), ("%double", "f64")];

/// A bool is 0 or 1 in 32 bits, and a narrow integer is extended to 32 bits as its sign demands.
#[derive(Default)]
pub struct Writer {
    pub text: String,
    counts: [usize; 4],
}

/// Appends formatted lines to a `Writer`.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let lines = format!($($format)*);
        $writer.text.extend([lines.as_str(), "\n"]);
    }};
}
pub(super) use emit;

/// Returns the PTX type of a value's register, such as `s32` for int8.
pub fn register_type(dtype: DType) -> String {
    format!("{}{}", letter(dtype), register_bits(dtype))
}

/// Returns the PTX type of a value in memory, such as `s8` for int8.
pub fn memory_type(dtype: DType) -> String {
    format!("{}{}", letter(dtype), 8 * dtype.size())
}

pub fn register_bits(dtype: DType) -> usize {
    (8 * dtype.size()).max(32)
}

fn letter(dtype: DType) -> char {
    match dtype.kind() {
        b'i' => 's',
        b'f' => 'f',
        _ => 'u',
    }
}

impl Writer {
    pub fn register(&mut self, dtype: DType) -> String {
        let class = 2 * usize::from(dtype.is_float()) + usize::from(dtype.size() == 8);
        self.counts[class] += 1;
        format!("{}{}", CLASSES[class].0, self.counts[class] - 1)
    }

    /// Returns a new register that holds a word of the kernel's argument.
    pub fn word(&mut self, index: usize) -> String {
        let register = self.register(DType::UInt64);
        emit!(self, "ld.param.u64 {register}, [launch+{}];", 8 * index);
        register
    }

    /// Declares every register so far, and the predicates `%test` and `%other` that any code may overwrite.
    pub fn declarations(&self) -> String {
        let declare =
            |((prefix, kind), count): (&(&str, &str), &usize)| format!(".reg .{kind} {prefix}<{}>;\n", count + 1);
        CLASSES.iter().zip(&self.counts).map(declare).collect::<String>() + ".reg .pred %test, %other;\n"
    }
}
