//! A frame that is ready to be sampled, as `Pyramid::lend` gives it to the kernels.

use super::atlas::LentAtlas;
use super::driver::{LentFrame, Span};
use super::params::SourceParams;
use super::small_views::SmallViews;
use super::view_batch::ViewOptions;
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

impl<'work> LentPyramid<'work> {
    /// Describes the frame to a kernel whose output has the colour space `output`.
    pub fn source(&self, output: Colour, levels: Option<&LevelsTable>) -> SourceParams {
        SourceParams::new(&self.base, self.atlas.as_ref(), output, levels)
    }

    /// Returns how a view is to sample this pyramid. A view with `coordinates` is not filtered, so it needs no short runs.
    pub fn options_for(
        &self,
        mapping: &Mapping,
        coordinates: Option<Span<'work>>,
        small_views: SmallViews,
    ) -> ViewOptions<'work> {
        let planned = self.views.iter().find(|view| view.depth > 0 && view.mapping == *mapping);
        ViewOptions {
            depth: planned.map_or(0, |view| view.depth),
            coordinates,
            has_short_runs: coordinates.is_none() && small_views.has_short_runs(mapping),
            ..ViewOptions::default()
        }
    }
}
