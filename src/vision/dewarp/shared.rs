//! Dewarping for a caller that keeps no state, as the Python package's function is. The process remembers the lenses'
//! placements and the plans of recent views.

use std::sync::{Arc, Mutex};

use super::aim::DewarpView;
use super::placement::FoundLens;
use crate::backend::cpu::raster::{self, RasterPlan};
pub use crate::backend::gpu::raster::{RasterJob, RasterKernels};
use crate::backend::raster::Interpolation;
pub use crate::backend::raster::{Raster, RasterLayout};
use crate::base::scalar::ScalarType;
use crate::base::simd::Level;
use crate::base::sync::lock;
use crate::optics::geometry::{Camera, Mapping};
use crate::vision::error::{Error, Result};
use crate::vision::lens::{Lens, checked_size};
use crate::vision::mount::Mount;
use crate::vision::view::View;

const KEPT_PLACEMENTS: usize = 16;
/// The plans of earlier views are kept up to this size in all. That of a 1080p view takes about 1 MB.
const KEPT_PLAN_BYTES: usize = 32 << 20;
/// Each plan counts for at least this much, which bounds their number too.
const LEAST_PLAN_BYTES: usize = KEPT_PLAN_BYTES / 128;

// Both lists have the most recently used entry first.
static PLACEMENTS: Mutex<Vec<(Lens, FoundLens)>> = Mutex::new(Vec::new());
static PLANS: Mutex<Vec<(Dewarping, Arc<RasterPlan>)>> = Mutex::new(Vec::new());

/// Moves the first entry that `is_wanted` to the front, and returns a copy of it.
fn recall<T: Clone>(list: &Mutex<Vec<T>>, is_wanted: impl Fn(&T) -> bool) -> Option<T> {
    let mut list = lock(list);
    let index = list.iter().position(is_wanted)?;
    list[..=index].rotate_right(1);
    Some(list[0].clone())
}

/// `strides` are the distances in samples from one pixel, one row and one channel to the next.
pub fn layout(size: [u32; 2], channels: usize, strides: [isize; 3]) -> Result<RasterLayout> {
    RasterLayout::new(checked_size(size)?, channels, strides).map_err(Error::of)
}

/// One view through a lens that has been placed.
#[derive(Clone, Copy, PartialEq)]
pub struct Dewarping {
    mapping: Mapping,
    interpolation: Interpolation,
}

impl Dewarping {
    /// A lens that looks at pixels keeps its placement while the pictures' outline stays the same.
    pub fn new(lens: &Lens, mount: &Mount, view: &View, picture: Raster) -> Result<Self> {
        let (view, size) = (DewarpView::new(view, mount)?, picture.layout.size());
        if !lens.spec().reads_pixels() {
            return Ok(Self::of(&view, &lens.camera(size)?));
        }
        let fits = |(known, at): &(Lens, FoundLens)| known == lens && at.fits(picture);
        if let Some((_, placement)) = recall(&PLACEMENTS, fits) {
            return Ok(Self::of(&view, &placement.camera));
        }
        let placement = FoundLens::find(lens, picture)?;
        if !placement.is_unlit() {
            let mut placements = lock(&PLACEMENTS);
            placements.insert(0, (lens.clone(), placement));
            placements.truncate(KEPT_PLACEMENTS);
        }
        Ok(Self::of(&view, &placement.camera))
    }

    /// Works like `new` for a picture that the host cannot read. A lens that looks at pixels takes its latest placement at
    /// this size and type, and without one the result is `None`.
    pub fn unseen(
        lens: &Lens,
        mount: &Mount,
        view: &View,
        layout: &RasterLayout,
        sample: ScalarType,
    ) -> Result<Option<Self>> {
        let (view, size) = (DewarpView::new(view, mount)?, layout.size());
        let camera = if lens.spec().reads_pixels() {
            recall(&PLACEMENTS, |(known, at)| known == lens && at.is_for(size, sample)).map(|found| found.1.camera)
        } else {
            Some(lens.camera(size)?)
        };
        Ok(camera.map(|camera| Self::of(&view, &camera)))
    }

    fn of(view: &DewarpView, camera: &Camera) -> Self {
        Self { mapping: view.mapping(camera), interpolation: view.interpolation }
    }

    pub fn size(&self) -> [u32; 2] {
        [self.mapping.size.width, self.mapping.size.height]
    }

    /// `keep_going` is asked often, on the caller's thread. Returns false if it has stopped the work.
    pub fn on_cpu(&self, picture: Raster, out: &mut [u8], keep_going: &mut dyn FnMut() -> bool) -> Result<bool> {
        raster::dewarp(Level::best(), &*self.plan()?, picture, out, keep_going).map_err(Error::of)
    }

    pub fn gpu_job(&self, sample: ScalarType, layout: RasterLayout) -> Result<RasterJob> {
        RasterJob::new(&self.mapping, self.interpolation, sample, layout).map_err(Error::of)
    }

    fn plan(&self) -> Result<Arc<RasterPlan>> {
        if let Some((_, plan)) = recall(&PLANS, |(known, _)| known == self) {
            return Ok(plan);
        }
        let plan = Arc::new(raster::plan(&self.mapping, self.interpolation).map_err(Error::of)?);
        let (mut plans, mut bytes) = (lock(&PLANS), 0);
        plans.retain(|(_, plan)| {
            bytes += plan.bytes().max(LEAST_PLAN_BYTES);
            bytes <= KEPT_PLAN_BYTES
        });
        plans.insert(0, (*self, plan.clone()));
        Ok(plan)
    }
}
