//! Prepares a frame for sampling: it gives the frame textures, and builds the levels that its views read.
//!
//! Every kernel that samples reads the frame through a `LentPyramid`. A frame that the texture unit cannot read is first
//! copied into planes. `pyramid_plan` marks the cells of the frame in which each view reads further levels, and
//! `pyramid_halve` builds each level in those cells. The marks are kept until a view changes, and the levels until the
//! frame does, so views that are rendered in separate calls share them.

use std::sync::Arc;

use super::atlas::{AtlasLayout, LentAtlas};
use super::driver::{Device, GpuWork, LentFrame};
use super::growing_buffer::GrowingBuffer;
use super::kernels::Kernels;
use super::lent_pyramid::{LentPyramid, PlannedView};
use super::params::BATCH_VIEWS;
use super::pyramid_kernels::wanted_bytes;
use super::view_batch::{ViewBatch, ViewOptions};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_VIEWS;
use crate::media::frame::{Colour, ContentId, Layout};
use crate::optics::geometry::Mapping;

/// The marks are started afresh beyond this many views, as when one is steered over a still picture.
const MAX_PLANNED_VIEWS: usize = 4 * MAX_VIEWS;
/// The atlas is freed once this many frames have needed no level.
const KEEP_FOR_FRAMES: u32 = 300;

/// The views whose cells are marked.
#[derive(Default)]
struct PlannedViews(Vec<PlannedView>);

impl PlannedViews {
    /// Forgets all views if one was not rendered from the last frame, since its marks cannot be told from the others'.
    fn start_frame(&mut self) {
        if self.0.iter().any(|view| !view.is_current) {
            self.0.clear();
        }
        self.0.iter_mut().for_each(|view| view.is_current = false);
    }

    /// Adds the views that are new at the end of the list, and returns the index of the first.
    fn add<'a>(&mut self, mappings: impl Iterator<Item = &'a Mapping>) -> usize {
        if self.0.len() > MAX_PLANNED_VIEWS {
            self.0.clear();
        }
        let first_new = self.0.len();
        for mapping in mappings {
            match self.0.iter_mut().find(|view| view.mapping == *mapping) {
                Some(view) => view.is_current = true,
                None => {
                    self.0.push(PlannedView { mapping: *mapping, depth: mapping.pyramid_depth(), is_current: true })
                }
            }
        }
        first_new
    }
}

fn depth_of(views: &[PlannedView]) -> usize {
    views.iter().map(|view| view.depth).max().unwrap_or(0)
}

#[derive(Default)]
pub struct Pyramid {
    /// The frame in planes, if the texture unit cannot read it as it is.
    planes: GrowingBuffer,
    atlas: GrowingBuffer,
    /// The levels that the views read in each cell.
    wanted: GrowingBuffer,
    views: PlannedViews,
    /// The frame that the planes and the atlas were made from.
    built: Option<(ContentId, Layout)>,
    frames_without_levels: u32,
}

/// The frame to be prepared.
#[derive(Clone, Copy)]
pub struct PyramidInput<'work> {
    pub frame: LentFrame<'work>,
    pub content: ContentId,
    /// Whether an RGB frame stays RGB. Otherwise it is converted to JFIF's colour space.
    pub keeps_rgb: bool,
}

impl Pyramid {
    /// Queues whatever is still missing for `mappings` to be sampled. If the work fails, the pyramid must be dropped.
    pub fn lend<'w, 'a>(
        &'w mut self,
        work: &mut GpuWork<'w, '_>,
        (device, kernels): (&Arc<Device>, &'w Kernels),
        PyramidInput { frame, content, keeps_rgb }: PyramidInput<'w>,
        mappings: impl Iterator<Item = &'a Mapping>,
    ) -> Result<LentPyramid<'w>> {
        let layout = *frame.layout();
        let former = self.built.replace((content, layout));
        let is_new = former != Some((content, layout));
        if former.is_none_or(|(_, former)| former.size != layout.size) {
            self.views.0.clear();
        } else if is_new {
            self.views.start_frame();
        }
        let first_new = self.views.add(mappings);
        let (planned, new) = self.views.0.split_at(first_new);

        let mut base = frame;
        if frame.textures()[0].handle == 0 {
            let colour = if layout.colour == Colour::Rgb && !keeps_rgb { Colour::JFIF } else { layout.colour };
            let planar =
                Layout::aligned(layout.format.planar(), layout.size).with_colour(colour).with_siting(layout.siting);
            let memory = self.planes.at_least(device, planar.byte_len(), "the planes of a frame")?;
            base = with_textures(work.lend_copy(memory, &planar, None)?)?;
            if is_new {
                kernels.pyramid.copy(work, &frame, &base)?;
            }
        }

        let depth = depth_of(&self.views.0);
        if depth == 0 {
            self.frames_without_levels = self.frames_without_levels.saturating_add(is_new.into());
            self.atlas.0.take_if(|_| self.frames_without_levels > KEEP_FOR_FRAMES);
            return Ok(LentPyramid { base, atlas: None, views: &[] });
        }
        self.frames_without_levels = 0;
        let atlas_layout = AtlasLayout::new(base.layout());
        let memory = self.atlas.at_least(device, atlas_layout.picture.byte_len(), "the pyramid of a frame")?;
        let atlas = LentAtlas {
            memory: with_textures(work.lend_copy(memory, &atlas_layout.picture, None)?)?,
            layout: atlas_layout,
        };
        let wanted =
            work.lend_device(self.wanted.at_least(device, wanted_bytes(layout.size), "the pyramid's cells")?);
        if depth_of(planned) == 0 {
            work.clear(wanted)?;
        }
        for views in new.chunk_by(|a, b| a.mapping.lens == b.mapping.lens).flat_map(|views| views.chunks(BATCH_VIEWS)) {
            let mut batch = ViewBatch::new(&views[0].mapping);
            for view in views.iter().filter(|view| view.depth > 0) {
                batch.push(&view.mapping, ViewOptions { depth: view.depth, ..ViewOptions::default() }, wanted)?;
            }
            if batch.runs() > 0 {
                kernels.plan_pyramid(work, layout.size, &batch)?;
            }
        }
        if is_new || depth_of(new) > 0 {
            kernels.pyramid.halve(work, &base, &atlas, wanted, depth)?;
        }
        Ok(LentPyramid { base, atlas: Some(atlas), views: &self.views.0 })
    }
}

fn with_textures(picture: LentFrame) -> Result<LentFrame> {
    if picture.textures()[0].handle == 0 {
        let size = picture.layout().size;
        return Err(Error::failed(format!(
            "a picture of {size} is too large for this GPU's textures; use --backend cpu"
        )));
    }
    Ok(picture)
}
