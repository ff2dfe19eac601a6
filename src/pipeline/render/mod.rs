//! Stage 3: renders the views that subscribers are due, and delivers the pictures.
//!
//! `renderer` is the loop. For each frame it takes one snapshot of the scene, puts its `masks` on the frame,
//! measures views in `view_stats`, collects the jobs in a `batch` with their `labels`, and shares the results through
//! the `picture_pool`. A view that cannot be rendered is noted in `failures`, and the others go on. `direct` renders
//! for a library's caller instead.

mod backpressure;
mod batch;
mod direct;
mod failures;
mod formula_warnings;
mod formulas;
mod labels;
mod large_views;
mod lens;
mod masks;
mod no_signal;
mod picture_pool;
mod renderer;
mod trial;
mod view_stats;

pub use direct::DirectRenderer;
pub use no_signal::ASSUMED_FRAME_SIZE;
pub use renderer::Renderer;
