//! The floating-point functions of `@vectorize`, within 4 ULP in float32 and float64, with no maths library.
//!
//! Each is written once, without branches, against the trait `Real`. `cpu` runs it in vectorised loops, and `ptx`
//! writes it for the GPU. Arguments that are both rare and costly, such as huge angles, take a separate slow path.

mod backend;
mod coefficients;
mod cpu;
mod exact;
mod exponential;
mod function;
mod inverse_trigonometric;
mod logarithmic;
mod powers;
mod ptx;
mod real;
mod register;
mod simd;
mod special;
#[cfg(test)]
mod tests;
mod trigonometric;
mod wide;

pub use function::Function;
pub use ptx::Call;
pub use simd::vectorised;
