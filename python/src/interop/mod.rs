//! Turns any of Python's arrays into a tensor, and a tensor into a NumPy array or a device array, with no copy.

mod array;
mod dlpack;
mod functions;
mod interface;
mod operand;

pub use array::{to_device_array, to_numpy, to_python};
pub use functions::register;
pub use operand::Operand;
