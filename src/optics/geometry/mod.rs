//! Maps a view's pixel to a position in the frame, in f64. `kernels/geometry.cuh` has the same maths for the GPU.
//!
//! The axes are OpenCV's: x right, y down, z forward. Pixel centres lie on integers. Angles are in radians unless a
//! name says degrees.

mod back_lens;
mod field_of_view;
mod footprint;
mod lens;
mod lens_models;
mod mapping;
pub mod points;
mod projection;
pub mod rays;
mod resize;
mod rim;
mod rotation;
mod single_lens;

pub use back_lens::BackAdjustment;
pub use footprint::{Footprint, HALVING_WEIGHTS, MAX_LEVEL, MAX_TAPS, Sampling, TILE, Tent};
pub use lens::Lens;
pub use lens_models::{Distortion, LensModel, MAX_OCAM_TERMS};
pub use mapping::{Camera, Mapping};
pub use projection::{Projection, Shape};
pub use rim::Rim;
pub use rotation::Rotation;
pub use single_lens::SingleLens;

/// A direction in space. It need not have unit length.
pub type Ray = [f64; 3];
/// A position as `[x, y]`, in pixels unless it is said to be on the normalised image plane.
pub type Point = [f64; 2];

/// Returns the angle between a ray and the optical axis. It uses `atan2`, so it is also right past 90°.
pub fn angle_of([x, y, z]: Ray) -> f64 {
    (x * x + y * y).sqrt().atan2(z)
}

/// Returns the unit ray that is `angle` off the optical axis, towards `azimuth`, where 0 is right and π/2 is down.
pub fn ray_at(angle: f64, azimuth: f64) -> Ray {
    let (off_axis, along) = angle.sin_cos();
    [off_axis * azimuth.cos(), off_axis * azimuth.sin(), along]
}
