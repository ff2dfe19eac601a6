//! Opens a GPU: reads its properties, and holds its primary context.

use std::ffi::CStr;
use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{CUcontext, CUctx_flags, CUdevice};

use super::library::call;
use super::{CudaStatus, CudaVersion, Driver};
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::os::board::Board;
use crate::os::root::Root;

/// The GPU's limits on launches and textures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub threads_per_block: u32,
    pub block: [u32; 3],
    pub grid: [u32; 3],
    pub shared_bytes_per_block: u32,
    pub texture_alignment: u32,
    pub texture_pitch_alignment: u32,
    /// The largest width, height and pitch of a texture over linear memory.
    pub texture: [u32; 3],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Properties {
    pub name: String,
    pub capability: CudaVersion,
    pub multiprocessors: u32,
    pub memory_bytes: u64,
    /// This is true if the GPU shares the CPU's memory, as on a Jetson.
    pub integrated: bool,
    pub managed_memory: bool,
    pub limits: Limits,
}

/// An open GPU. Everything that is allocated on it holds this, so the context outlives them all.
pub struct Device {
    pub driver: &'static Driver,
    pub properties: Properties,
    handle: CUdevice,
    context: CUcontext,
}

// SAFETY: a context may be current on any number of threads at once.
unsafe impl Send for Device {}
// SAFETY: as above, and nothing in a `Device` changes after `open`.
unsafe impl Sync for Device {}

impl Device {
    pub fn open(index: u32) -> Result<Arc<Self>> {
        Self::open_with(index, false)
    }

    /// Works like `open`, but leaves the flags of a discrete GPU's context alone, since other libraries will use it.
    pub(crate) fn open_as_guest(index: u32) -> Result<Arc<Self>> {
        Self::open_with(index, true)
    }

    fn open_with(index: u32, is_guest: bool) -> Result<Arc<Self>> {
        let driver = Driver::get().map_err(|problem| Error::failed(problem.explain(&Board::read(&Root::live()))))?;
        let (mut count, mut handle, mut context) = (0, 0, std::ptr::null_mut());
        // SAFETY: the call writes one integer.
        unsafe { call!(driver, cuDeviceGetCount(&mut count)) }?;
        if i64::from(index) >= i64::from(count) {
            return Err(Error::failed(format!(
                "there is no GPU {index}: the driver shows {count}, numbered from 0; check --device and CUDA_VISIBLE_DEVICES"
            )));
        }
        // SAFETY: the call writes one handle.
        unsafe { call!(driver, cuDeviceGet(&mut handle, index as i32)) }?;
        // A context's flags cannot be set again while it is in use, so its users share it.
        static OPEN: Mutex<Vec<Weak<Device>>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        open.retain(|device| device.strong_count() > 0);
        if let Some(device) = open.iter().filter_map(Weak::upgrade).find(|device| device.handle == handle) {
            return Ok(device);
        }
        let properties = read_properties(driver, handle)?;
        // By default a Jetson may spin while it waits, which would burn a core for as long as the GPU works.
        let sleep = CUctx_flags::CU_CTX_SCHED_BLOCKING_SYNC as u32;
        // SAFETY: `handle` is the driver's own, and the second call writes one context.
        unsafe {
            if properties.integrated || !is_guest {
                let status = (driver.calls.cuDevicePrimaryCtxSetFlags)(handle, sleep);
                // If other code in this process already uses the context, its flags stay as they are.
                if status != CudaStatus::CONTEXT_ACTIVE {
                    status.check("cuDevicePrimaryCtxSetFlags")?;
                }
            }
            call!(driver, cuDevicePrimaryCtxRetain(&mut context, handle))?;
        }
        let device = Arc::new(Self { driver, properties, handle, context });
        open.push(Arc::downgrade(&device));
        Ok(device)
    }

    /// Makes the context current on this thread, and returns the driver to call.
    pub(super) fn enter(&self) -> Result<&'static Driver> {
        // SAFETY: the context is retained until `self` is dropped.
        unsafe { call!(self.driver, cuCtxSetCurrent(self.context)) }?;
        Ok(self.driver)
    }

    /// Runs `free` on behalf of a `Drop`. A failure is only logged: it means a lost context, which the next call
    /// reports.
    pub(super) fn release(&self, free: impl FnOnce(&Driver) -> Result<()>) {
        if let Err(error) = self.enter().and_then(free) {
            log::debug!("{error}");
        }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: this undoes the retain in `open`. Whatever was made in the context holds the `Device`.
        self.release(|driver| unsafe { call!(driver, cuDevicePrimaryCtxRelease(self.handle)) });
    }
}

fn read_properties(driver: &Driver, handle: CUdevice) -> Result<Properties> {
    let get = |attribute| {
        let mut value = 0;
        // SAFETY: the call writes one integer.
        unsafe { call!(driver, cuDeviceGetAttribute(&mut value, attribute, handle)) }.map(|()| value.max(0) as u32)
    };
    let three = |[x, y, z]: [_; 3]| Ok::<_, Error>([get(x)?, get(y)?, get(z)?]);
    let (mut name, mut memory_bytes) = ([0u8; 256], 0);
    // SAFETY: the first call writes at most the 255 bytes that it is offered, and the second one size.
    unsafe {
        call!(driver, cuDeviceGetName(name.as_mut_ptr().cast(), 255, handle))?;
        call!(driver, cuDeviceTotalMem_v2(&mut memory_bytes, handle))?;
    }
    Ok(Properties {
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
        capability: CudaVersion(
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ),
        multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        memory_bytes: memory_bytes as u64,
        integrated: get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
        managed_memory: get(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY)? != 0,
        limits: Limits {
            threads_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            block: three([
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
            ])?,
            grid: three([
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
            ])?,
            shared_bytes_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
            texture_alignment: get(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?,
            texture_pitch_alignment: get(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)?,
            texture: three([
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH,
            ])?,
        },
    })
}
