//! The fast path for pictures of up to four interleaved bytes, in tiles that have a patch.
//!
//! `placement` says which part of the `source` a tile shows. That part is copied into a `window`, where `filters` reads
//! it with 16-bit arithmetic. `writer` packs the results.

mod filters;
mod placement;
mod source;
mod window;
mod writer;

use self::filters::FilterScratch;
pub use self::placement::WindowPlacement;
pub use self::source::ByteSource;
use self::window::{ByteWindow, FilledWindow};
pub use self::writer::OVERRUN;
use self::writer::RowWriter;
use crate::backend::cpu::patch::TILE;
use crate::base::simd::Simd;
use crate::optics::geometry::Footprint;

/// The scratch space of one thread.
#[derive(Default)]
pub struct ByteSampler {
    window: ByteWindow,
    filters: FilterScratch,
}

/// The rows that a tile is drawn into: bytes from its first on, and the distance between rows.
type TileRows<'a> = (&'a mut [u8], usize);

impl ByteSampler {
    /// Draws a whole tile. `footprint` is `None` for a single bilinear tap.
    #[inline(always)]
    pub fn draw(
        &mut self,
        v: impl Simd,
        source: &ByteSource,
        at: &WindowPlacement,
        footprint: Option<&Footprint>,
        out: TileRows,
    ) {
        let window = (self.window.fill(v, source, at), at);
        if source.step == 1 {
            filter::<_, 1>(v, &mut self.filters, source, window, footprint, out);
        } else {
            filter::<_, 4>(v, &mut self.filters, source, window, footprint, out);
        }
    }
}

#[inline(always)]
fn filter<V: Simd, const N: usize>(
    v: V,
    filters: &mut FilterScratch,
    source: &ByteSource,
    window: (FilledWindow, &WindowPlacement),
    footprint: Option<&Footprint>,
    (out, stride): TileRows,
) {
    let out = RowWriter { bytes: out, stride, order: source.order, quarter: TILE / 4 * source.channels };
    match footprint {
        None => v.call(
            #[inline(always)]
            move || filters.bilinear::<V, N>(v, window, out),
        ),
        Some(footprint) if footprint.sharpness > 0.0 => v.call(
            #[inline(always)]
            move || filters.bicubic::<V, N>(v, window, footprint.sharpness, out),
        ),
        Some(footprint) => v.call(
            #[inline(always)]
            move || filters.tents::<V, N>(v, window, &footprint.tents, out),
        ),
    }
}
