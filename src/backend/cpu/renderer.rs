//! Renders one view into a picture, with the caches that make the next frame cheaper.

use std::sync::Mutex;

use super::cache::{PicturePools, TileMapCache};
use super::convert::TileConversion;
use super::encode::{self, JpegWriter};
use super::formula_map::FormulaMap;
use super::label::LabelTiles;
use super::pyramid::CpuPyramid;
use super::source::SourceFrame;
use super::strip::StripRenderer;
use super::tile_sampler::ViewSource;
use super::wide::WideSampler;
use crate::backend::colour::ColourConversion;
use crate::backend::label::{Ink, LabelImage};
use crate::backend::stats::LevelsTable;
use crate::backend::{Job, LoopLimits};
use crate::base::error::{Error, Result};
use crate::base::simd::Level;
use crate::media::frame::Frame;
use crate::media::picture::{Encoding, Picture};

/// What a view may have besides its geometry.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    /// These positions replace those of the view's geometry.
    pub map: Option<&'a FormulaMap>,
    /// Only a 4:2:0 job takes levels.
    pub levels: Option<&'a LevelsTable>,
    pub label: Option<&'a LabelImage>,
}

/// The tile maps and buffers that are reused from one picture to the next.
pub struct CpuRenderer {
    pub level: Level,
    pub loop_limits: LoopLimits,
    pub pools: PicturePools,
    tile_maps: TileMapCache,
    pyramid: CpuPyramid,
    wide: Vec<Mutex<WideSampler>>,
    jpeg: JpegWriter,
}

impl CpuRenderer {
    pub fn new(level: Level) -> Self {
        let (loop_limits, pools, tile_maps, pyramid, wide, jpeg) = Default::default();
        Self { level, loop_limits, pools, tile_maps, pyramid, wide, jpeg }
    }

    /// Renders `job`. `jobs` lists all of this frame's jobs, whose tile maps must stay in the cache.
    pub fn draw(&mut self, frame: &Frame, job: &Job, jobs: &[Job], extras: Extras) -> Result<Picture> {
        let output = job.encoding.layout(job.mapping.size).colour;
        let (colour, conversion) = ColourConversion::plan(frame.layout.colour, output, extras.levels);
        let mut source = SourceFrame::new(frame, colour)?;
        let (map, coordinates) = match extras.map {
            Some(map) => (&map.tiles, Some(&*map.coordinates)),
            None => (self.tile_maps.get(&job.mapping, jobs)?, None),
        };
        source.add_levels(self.pyramid.build(self.level, frame, &map.wanted)?);
        self.wide.resize_with(rayon::current_num_threads(), Mutex::default);
        let view = ViewSource { source, map, coordinates };
        let label = extras.label.map(|image| LabelTiles { image, ink: Ink::for_output(output) });
        let strips = StripRenderer {
            level: self.level,
            view,
            conversion: TileConversion::new(conversion),
            label,
            wide: &self.wide,
        };
        match job.encoding {
            Encoding::Jpeg { quality } => self.jpeg.write(&strips, quality, &mut self.pools),
            Encoding::Yuv420 => encode::yuv420(&strips, &mut self.pools),
            Encoding::Nv12 => encode::nv12(&strips, &mut self.pools),
            Encoding::DeviceNv12 | Encoding::DeviceRgb => Err(Error::failed(
                "the CPU backend was asked for a picture in GPU memory; this is a bug in warpline, please report it",
            )),
            Encoding::Rgb => encode::rgb(&strips, &mut self.pools),
        }
    }

    /// Trims the caches once `jobs` have been rendered.
    pub fn end_frame(&mut self, jobs: &[Job]) {
        self.tile_maps.trim(jobs);
        self.pyramid.end_frame();
        self.pools.end_frame();
    }

    /// Frees all that is cached. Each view builds what it needs again when it is next drawn.
    pub fn release_spare_memory(&mut self) {
        (self.tile_maps, self.pyramid, self.jpeg) = Default::default();
        self.pools.release_spare_memory();
    }
}
