//! The benchmarks behind `warpline bench`: `views` is the default, and each of the others has a flag.

pub mod arrays;
mod ceiling;
pub mod formulas;
pub mod h264;
mod mjpeg;
mod moving_scene;
mod open;
pub mod report;
pub mod sweep;
mod timing;
pub mod views;
mod workload;
