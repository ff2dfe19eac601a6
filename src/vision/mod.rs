//! Lenses, views and dewarped frames, on an NVIDIA GPU with only its driver, or on the CPU.
//!
//! The axes are OpenCV's: x right, y down and z forward. Pixel centres lie on integers, angles are in degrees, and a
//! size is `[width, height]`.
//!
//! ```
//! use warpline::vision::{Lens, Mount, View};
//!
//! let (lens, mount) = (Lens::parse("equidistant,fov=190")?, Mount::parse("ceiling,height=3")?);
//! let door = View::new().yaw(90.0).pitch(-45.0).size([641, 481]);
//! let [right, forward] = door.locate([320.0, 240.0], &lens, &mount, [2000, 2000])?.floor.unwrap();
//! assert!((right - 3.0).abs() < 1e-9 && forward.abs() < 1e-9);
//! # Ok::<(), warpline::vision::Error>(())
//! ```

pub(crate) mod calibrate;
mod dewarp;
mod error;
mod frame;
#[doc(hidden)]
#[allow(missing_docs, reason = "it is no part of the public API")]
pub mod internal;
mod lens;
mod location;
mod mount;
mod open;
mod picture;
mod stream;
mod target;
#[cfg(test)]
mod tests;
mod view;

pub use dewarp::{Dewarper, Image, Sample};
pub use error::{Error, ErrorKind, Result};
pub use frame::Frame;
pub use lens::Lens;
pub use location::Location;
pub use mount::Mount;
pub use open::OpenOptions;
pub use picture::Picture;
pub use stream::Stream;
pub use target::Target;
pub use view::View;

#[cfg(doctest)]
#[doc = include_str!("../../docs/reference/vision.md")]
struct VisionManual;
