//! A frame that is ready to be sampled, as `Pyramid::lend` gives it to the kernels.

use super::atlas::LentAtlas;
use super::driver::LentFrame;
use super::params::SourceParams;
use crate::backend::stats::LevelsTable;
use crate::media::frame::Colour;
use crate::optics::geometry::Mapping;

/// A view whose cells are marked in the pyramid.
pub struct PlannedView {
    pub mapping: Mapping,
    pub depth: usize,
    /// The view has been rendered from the present frame.
    pub is_current: bool,
}

pub struct LentPyramid<'work> {
    /// The frame at full size, or its copy in planes if the texture unit cannot read the original.
    pub base: LentFrame<'work>,
    pub atlas: Option<LentAtlas<'work>>,
    /// The views for which the atlas was built.
    pub views: &'work [PlannedView],
}

impl LentPyramid<'_> {
    /// Describes the frame to a kernel whose output has the colour space `output`.
    pub fn source(&self, output: Colour, levels: Option<&LevelsTable>) -> SourceParams {
        SourceParams::new(&self.base, self.atlas.as_ref(), output, levels)
    }

    /// Returns the deepest level that was built for a view.
    pub fn depth_for(&self, mapping: &Mapping) -> usize {
        self.views.iter().find(|view| view.depth > 0 && view.mapping == *mapping).map_or(0, |view| view.depth)
    }
}
