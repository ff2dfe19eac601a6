//! Fits a lens to photos, clips or a camera, for `warpline calibrate` and for the Python package.
//!
//! `inputs` sorts the footage, which `photos`, `frames` and `pictures` read. `board` fits the checkerboards that `survey`
//! and `video` find, and `lines` fits straight edges. Either gives `findings`.

pub mod board;
pub mod drawing;
pub mod findings;
mod frames;
pub mod inputs;
pub mod library;
pub mod lines;
mod photos;
pub mod picture_names;
mod pictures;
pub mod progress;
pub mod save;
mod survey;
mod video;
