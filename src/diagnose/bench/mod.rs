//! The benchmarks behind `warpline bench`: `views` is the default, and `formulas`, `arrays` and `h264` each have a flag.

pub mod arrays;
pub mod formulas;
pub mod h264;
mod mjpeg;
mod moving_scene;
mod open;
pub mod report;
mod timing;
pub mod views;
mod workload;
