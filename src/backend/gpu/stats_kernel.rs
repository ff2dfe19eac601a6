//! Launches the kernel of `kernels/stats.cu`, after checking that each buffer is large enough.
#![allow(unsafe_code)]

use super::driver::{Function, GpuWork, LaunchShape, Span};
use super::lent_pyramid::LentPyramid;
use super::params::{COORDINATE_BYTES, LensParams, SourceParams, ViewParams};
use crate::backend::stats::{CellGrid, Decay};
use crate::base::error::Result;
use crate::media::frame::Colour;
use crate::optics::geometry::Mapping;

const THREADS: u32 = 256;

/// The histogram of the pixels' lumas, and that of the cells' changes.
pub type Counts = [[u32; 256]; 2];

/// The argument of `view_stats`, field for field as in `kernels/stats.cu`.
#[repr(C)]
pub struct StatsParams {
    source: SourceParams,
    lens: LensParams,
    view: ViewParams,
    reference: u64,
    counts: u64,
    side: u32,
    columns: u32,
    cells: u32,
    decay: u32,
}

/// The buffers that `view_stats` reads and writes.
pub struct StatsSpans<'work> {
    /// The positions from a `map` formula, which replace the view's geometry.
    pub coordinates: Option<Span<'work>>,
    pub reference: Span<'work>,
    /// Holds `Counts`, which must start at zero.
    pub counts: Span<'work>,
}

pub struct StatsKernel(pub Function);

impl StatsKernel {
    /// Counts the pixels' lumas and the cells' changes, and updates each cell's reference luma.
    pub fn launch<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        pyramid: &LentPyramid<'w>,
        mapping: &Mapping,
        spans: &StatsSpans<'w>,
        decay: Decay,
    ) -> Result<()> {
        let (CellGrid { side, columns, cells }, mut view) = (CellGrid::over(mapping.size), ViewParams::new(mapping));
        if let Some(span) = spans.coordinates {
            view.coordinates = span.address_for(COORDINATE_BYTES * mapping.size.pixels(), "a view's coordinates")?;
        }
        let params = StatsParams {
            source: pyramid.source(Colour::Rgb, None),
            lens: LensParams::new(mapping),
            view,
            reference: spans.reference.address_for(size_of::<u32>() * cells as usize, "a view's cells")?,
            counts: spans.counts.address_for(size_of::<Counts>(), "a view's histograms")?,
            side,
            columns,
            cells,
            decay: decay.0,
        };
        let shape = LaunchShape { blocks: cells.div_ceil(THREADS / 32).into(), threads: THREADS };
        // SAFETY: the frame is read through textures, and each span is checked to hold what the kernel touches.
        unsafe { work.launch(&self.0, shape, &params) }
    }
}
