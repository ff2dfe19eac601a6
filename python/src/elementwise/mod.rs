//! Runs a typed program for each element of broadcast arrays.
//!
//! The package's compiler, in `warpline/_compiler`, turns a Python function into a `Program`. `cpu` interprets that for
//! many elements at a time, and `gpu` writes it as PTX for the driver. Both take their functions from `maths`.

mod copy;
mod cpu;
mod gpu;
mod kernel;
mod layout;
mod program;

pub use gpu::ptx_for_tests;
pub use kernel::Kernel;
pub use layout::{Input, broadcast};
pub use program::{Program, ProgramTuple, Stop, StopCause};
