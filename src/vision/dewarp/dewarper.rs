//! The public type that makes one view of one camera's pictures.

use std::fmt;

use super::aim::DewarpView;
use super::image::{Image, Sample};
use super::placement::FoundLens;
use crate::backend::cpu::raster::{self, RasterPlan};
use crate::backend::gpu::driver::{CallersContext, Device};
use crate::backend::gpu::raster::{GpuDewarper, RasterJob};
use crate::backend::raster::Raster;
use crate::base::simd::Level;
use crate::media::frame::try_vec;
use crate::optics::geometry::{Camera, Mapping};
use crate::vision::error::{Error, Result};
use crate::vision::lens::Lens;
use crate::vision::mount::Mount;
use crate::vision::target::Target;
use crate::vision::view::View;

/// Makes one view of one camera's pictures, with their own channels and type. What the lens does not see is 0.
///
/// It keeps what it has worked out, so use one for many pictures. A lens that looks at pixels, such as `auto`, is placed
/// on the first picture, and again only when the size changes. The view may also have `sampling=nearest`, but no formula,
/// levels or label.
///
/// ```
/// use warpline::vision::{Dewarper, Image, Lens, Mount, Target, View};
///
/// let (lens, mount) = (Lens::parse("equidistant,fov=190")?, Mount::parse("ceiling")?);
/// let mut dewarper = Dewarper::new(&lens, &mount, &View::new().yaw(30.0).size([64, 48]), Target::Cpu)?;
/// let grey = vec![1000u16; 400 * 400];
/// let (view, size) = dewarper.dewarp(Image::new(&grey, [400, 400], 1)?)?;
/// assert_eq!((size, view[0]), ([64, 48], 1000));
/// # Ok::<(), warpline::vision::Error>(())
/// ```
pub struct Dewarper {
    lens: Lens,
    mount: Mount,
    view: DewarpView,
    camera: Option<Camera>,
    plan: Option<RasterPlan>,
    gpu: Option<GpuDewarper>,
}

impl Dewarper {
    /// Checks the view and opens the target. Copying a picture to a GPU and back usually takes longer than `Target::Cpu`.
    pub fn new(lens: &Lens, mount: &Mount, view: &View, target: Target) -> Result<Self> {
        let view = DewarpView::new(view, mount)?;
        let gpu = target.open_with(|index| {
            let _context = CallersContext::save();
            GpuDewarper::new(&Device::open_as_guest(index)?)
        })?;
        Ok(Self { lens: lens.clone(), mount: *mount, view, camera: None, plan: None, gpu })
    }

    /// Replaces the view, from the next picture on. After an error the former view stays.
    pub fn set_view(&mut self, view: &View) -> Result<()> {
        (self.view, self.plan) = (DewarpView::new(view, &self.mount)?, None);
        Ok(())
    }

    /// Returns the view's samples, with no gaps between its rows, and its size.
    pub fn dewarp<T: Sample>(&mut self, image: Image<T>) -> Result<(Vec<T>, [u32; 2])> {
        let (picture, size) = (image.raster(), self.mapping(image.raster())?.size);
        let mut out = try_vec(T::zeroed(), size.pixels() * picture.layout.channels()).map_err(Error::of)?;
        self.dewarp_into(image, &mut out).map(|()| (out, [size.width, size.height]))
    }

    /// Works like `dewarp`, but fills `out`, which must have exactly the view's length.
    pub fn dewarp_into<T: Sample>(&mut self, image: Image<T>, out: &mut [T]) -> Result<()> {
        let (picture, interpolation) = (image.raster(), self.view.interpolation);
        let (mapping, out) = (self.mapping(picture)?, bytemuck::cast_slice_mut(out));
        if let Some(gpu) = &mut self.gpu {
            let _context = CallersContext::save();
            let job = RasterJob::new(&mapping, interpolation, picture.sample, picture.layout);
            return job.and_then(|job| gpu.dewarp(&job, picture.bytes, out)).map_err(Error::of);
        }
        let plan = match &mut self.plan {
            Some(plan) => plan,
            none => none.insert(raster::plan(&mapping, interpolation).map_err(Error::of)?),
        };
        raster::dewarp(Level::best(), plan, picture, out, &mut || true).map(drop).map_err(Error::of)
    }

    fn mapping(&mut self, picture: Raster) -> Result<Mapping> {
        let size = picture.layout.size();
        if let Some(camera) = self.camera.filter(|camera| camera.frame_size == size) {
            return Ok(self.view.mapping(&camera));
        }
        let reads_pixels = self.lens.spec().reads_pixels();
        let camera =
            if reads_pixels { FoundLens::find(&self.lens, picture)?.camera } else { self.lens.camera(size)? };
        (self.camera, self.plan) = (Some(camera), None);
        Ok(self.view.mapping(&camera))
    }
}

impl Drop for Dewarper {
    fn drop(&mut self) {
        // Freeing a GPU's memory makes its context current.
        if let Some(gpu) = self.gpu.take() {
            let _context = CallersContext::save();
            drop(gpu);
        }
    }
}

impl fmt::Debug for Dewarper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dewarper").field("lens", &self.lens).field("mount", &self.mount).finish_non_exhaustive()
    }
}
