//! Strided n-dimensional arrays in the host's memory or a GPU's.

mod array;
mod gpu;
mod place;
mod pool;
mod storage;

pub use array::{Shape, Strides, Tensor, describe_shape};
pub use gpu::{Gpu, note_fork};
pub use place::{Place, Target};
pub use storage::Owner;
