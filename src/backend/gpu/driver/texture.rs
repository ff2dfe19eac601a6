//! Texture objects over a frame's planes, through which the GPU's texture units do the bilinear sampling.

use std::sync::Arc;

use cudarc::driver::sys::{
    CUDA_RESOURCE_DESC, CUDA_TEXTURE_DESC, CUaddress_mode, CUarray_format, CUfilter_mode, CUresourcetype,
};

use super::library::call;
use super::{Device, Limits};
use crate::base::error::Result;
use crate::media::frame::{Component, Layout};

/// The texture object and the channel that hold one colour component. A handle of 0 means that there is no texture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ComponentTexture {
    pub handle: u64,
    pub channel: u32,
}

/// The textures over one allocation, which are kept until the layout of the frame in it changes.
pub struct Textures {
    layout: Option<Layout>,
    components: [ComponentTexture; 3],
    device: Arc<Device>,
}

impl Textures {
    pub(super) fn new(device: &Arc<Device>) -> Self {
        Self { layout: None, components: Default::default(), device: device.clone() }
    }

    /// Returns a texture for each component of the frame at `address`. If one cannot have a texture, none gets one.
    pub(super) fn over(&mut self, address: u64, layout: &Layout) -> Result<[ComponentTexture; 3]> {
        if self.layout != Some(*layout) {
            self.clear();
            let limits = self.device.properties.limits;
            if layout.components().all(|part| fits_a_texture(address, &part, &limits)) {
                for (index, part) in layout.components().enumerate() {
                    self.components[index] = create(&self.device, address, &part)?;
                }
            }
            self.layout = Some(*layout);
        }
        Ok(self.components)
    }

    pub(super) fn clear(&mut self) {
        self.layout = None;
        for texture in std::mem::take(&mut self.components).into_iter().filter(|texture| texture.handle != 0) {
            // SAFETY: the object is ours, and a kernel uses it only while its memory is borrowed.
            self.device.release(|driver| unsafe { call!(driver, cuTexObjectDestroy(texture.handle)) });
        }
    }
}

/// Returns the texture's address and the component's channel. Interleaved components share texels of `step` bytes.
fn first_texel(address: u64, part: &Component) -> (u64, u32) {
    (address + (part.offset - part.offset % part.step) as u64, (part.offset % part.step) as u32)
}

fn fits_a_texture(address: u64, part: &Component, limits: &Limits) -> bool {
    matches!(part.step, 1 | 2 | 4)
        && first_texel(address, part).0.is_multiple_of(limits.texture_alignment.into())
        && part.stride.is_multiple_of(limits.texture_pitch_alignment as usize)
        && part.size.width <= limits.texture[0]
        && part.size.height <= limits.texture[1]
        && part.stride <= limits.texture[2] as usize
}

fn create(device: &Device, address: u64, part: &Component) -> Result<ComponentTexture> {
    let (start, channel) = first_texel(address, part);
    let mut handle = 0;
    // SAFETY: both descriptions are plain data in which zero is valid, and the driver wants the unused
    // fields zero. The caller has checked that the layout lies within the allocation.
    unsafe {
        let mut resource: CUDA_RESOURCE_DESC = std::mem::zeroed();
        resource.resType = CUresourcetype::CU_RESOURCE_TYPE_PITCH2D;
        resource.res.pitch2D.devPtr = start;
        resource.res.pitch2D.format = CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8;
        resource.res.pitch2D.numChannels = part.step as u32;
        resource.res.pitch2D.width = part.size.width as usize;
        resource.res.pitch2D.height = part.size.height as usize;
        resource.res.pitch2D.pitchInBytes = part.stride;
        let mut sampling: CUDA_TEXTURE_DESC = std::mem::zeroed();
        sampling.addressMode = [CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP; 3];
        sampling.filterMode = CUfilter_mode::CU_TR_FILTER_MODE_LINEAR;
        call!(device.enter()?, cuTexObjectCreate(&mut handle, &resource, &sampling, std::ptr::null()))?;
    }
    Ok(ComponentTexture { handle, channel })
}
