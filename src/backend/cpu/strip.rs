//! Draws one strip of a view: a row of tiles, 16 pixels high.

use std::sync::Mutex;

use super::convert::TileConversion;
use super::label::LabelTiles;
use super::patch::TILE;
use super::strip_output::StripOutput;
use super::tile::Tile;
use super::tile_sampler::{TileSampler, ViewSource};
use super::wide::WideSampler;
use crate::base::simd::{Level, Simd, Task, prefetch};
use crate::base::sync::lock;

/// Draws the strips of one view of one frame. All cores share it.
pub struct StripRenderer<'a> {
    pub level: Level,
    pub view: ViewSource<'a>,
    pub conversion: Option<TileConversion>,
    pub label: Option<LabelTiles<'a>>,
    /// One for each thread.
    pub wide: &'a [Mutex<WideSampler>],
}

impl StripRenderer<'_> {
    pub fn draw(&self, strip: usize, mut target: StripOutput) {
        let columns = self.view.map.row(0, strip).len();
        let first_column = self.label.as_ref().map_or(0, |label| label.put(strip, columns, &mut target));
        self.level.run(DrawStrip { renderer: self, strip, first_column, target });
    }
}

/// The arguments of `StripRenderer::draw`, as a task for an instruction set.
struct DrawStrip<'a, 'b, 'c> {
    renderer: &'a StripRenderer<'a>,
    strip: usize,
    /// The tiles before this one lie under the label.
    first_column: usize,
    target: StripOutput<'b, 'c>,
}

impl Task for DrawStrip<'_, '_, '_> {
    type Output = ();

    /// The loops in here, and in what it inlines, are written for the compiler to vectorise.
    #[inline(always)]
    fn run(mut self, simd: impl Simd) {
        let (renderer, size, top) = (self.renderer, self.renderer.view.map.mapping().size, self.strip * TILE);
        let (width, rows) = (size.width as usize, size.height as usize - top);
        let mut wide = lock(&renderer.wide[rayon::current_thread_index().unwrap_or(0) % renderer.wide.len()]);
        let mut sampler =
            TileSampler::new(&renderer.view, &mut wide, rows, !matches!(self.target, StripOutput::Rgb(_)));
        let mut samples = sampler.black();
        let (tiles, mut lenses) = (renderer.view.map.row(0, self.strip), renderer.view.map.lenses());
        let (Some(first), second) = (lenses.next(), lenses.next()) else { return };
        let second = second.map(|lens| (lens, renderer.view.map.row(1, self.strip)));
        for (column, tile) in tiles.iter().enumerate().skip(self.first_column) {
            // Reading the frame has pushed the tile map out of the processor's cache, so it is prefetched too.
            let upcoming = tiles.as_ptr().wrapping_add(column + 8).cast::<u8>();
            prefetch(upcoming);
            prefetch(upcoming.wrapping_add(size_of::<Tile>() / 2));
            let corner = [column * TILE, top];
            if width - corner[0] < TILE {
                sampler.set_edges([width - corner[0], rows]);
            }
            if tile.patch().is_none() {
                samples = sampler.black();
            }
            sampler.draw(simd, first, &tiles[column..], corner, &mut samples);
            if let Some((lens, tiles)) = second {
                if first.gain != 1.0 && !matches!(tile, Tile::Unseen) && tiles[column].patch().is_none() {
                    simd.call(
                        #[inline(always)]
                        || sampler.brighten(first.gain as f32, &mut samples),
                    );
                }
                sampler.draw(simd, lens, &tiles[column..], corner, &mut samples);
            }
            if let Some(conversion) = &renderer.conversion {
                simd.call(
                    #[inline(always)]
                    || conversion.apply(&mut samples.mcu),
                );
            }
            self.target.put(column, &samples);
        }
    }
}
