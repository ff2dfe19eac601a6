//! Fits a lens to pictures that were taken through it.

pub mod board;
pub mod lines;
