//! Memory that kernels can reach. The CPU uses it through an ordinary borrow, and the GPU through a `GpuWork` that holds
//! the exclusive borrow, so the two can never use it at once.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUmemAttach_flags};

use super::library::call;
use super::{CudaStatus, Device, Textures};
use crate::base::error::{Error, Result};
use crate::media::frame::Memory;

/// Host allocations are rounded up to this size, because camera drivers write whole pages.
const PAGE: usize = 4096;

/// Bytes that kernels may use until the `GpuWork` with the same lifetime has ended.
#[derive(Clone, Copy, Debug)]
pub struct Span<'work> {
    address: u64,
    len: usize,
    // The lifetime is invariant, so that a span cannot pass for one of another `GpuWork`.
    _work: PhantomData<&'work mut &'work ()>,
}

impl Span<'_> {
    pub(super) fn new(address: u64, len: usize) -> Self {
        Self { address, len, _work: PhantomData }
    }

    /// Makes a span of memory that no borrow guards.
    ///
    /// # Safety
    /// The bytes must stay allocated until the `GpuWork` has ended.
    pub unsafe fn from_address(address: u64, len: usize) -> Self {
        Self::new(address, len)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns the span's address, or an error that names `what` if the span is shorter than `needed` bytes.
    pub fn address_for(&self, needed: usize, what: &str) -> Result<u64> {
        if needed > self.len {
            return Err(Error::failed(format!("{what} needs {needed} bytes, but its buffer has {}", self.len)));
        }
        Ok(self.address)
    }

    /// Returns the first `len` bytes, or the whole span if it is shorter.
    #[must_use]
    pub fn first(self, len: usize) -> Self {
        Self::new(self.address, len.min(self.len))
    }

    /// Returns the span without its first `skip` bytes.
    #[must_use]
    pub fn after(self, skip: usize) -> Self {
        let skip = skip.min(self.len);
        Self::new(self.address + skip as u64, self.len - skip)
    }
}

/// Turns a failed allocation into an error that gives its size and purpose.
fn check_allocation(status: CudaStatus, call: &str, len: usize, purpose: &str) -> Result<()> {
    let cause = if status == CudaStatus::OUT_OF_MEMORY { "out of GPU memory: wanted" } else { "cannot allocate" };
    let mebibytes = len as f64 / f64::from(1 << 20);
    status.check(call).map_err(|error| error.about(format!("{cause} {len} bytes ({mebibytes:.1} MiB) for {purpose}")))
}

/// Memory that only the GPU can touch.
pub struct DeviceMemory {
    pub(super) textures: Textures,
    pub(super) address: u64,
    len: usize,
    device: Arc<Device>,
}

impl DeviceMemory {
    pub fn new(device: &Arc<Device>, len: usize, purpose: &str) -> Result<Self> {
        let mut address = 0;
        // SAFETY: the call writes one address.
        let status = unsafe { (device.enter()?.calls.cuMemAlloc_v2)(&mut address, len.max(1)) };
        check_allocation(status, "cuMemAlloc", len, purpose)?;
        Ok(Self { textures: Textures::new(device), address, len, device: device.clone() })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns the address, for another library to use. Our own work borrows the memory instead.
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        self.textures.clear();
        // SAFETY: the allocation is ours, and no `GpuWork` can still be borrowing it.
        self.device.release(|driver| unsafe { call!(driver, cuMemFree_v2(self.address)) });
    }
}

/// How the CPU and the GPU share a `HostMemory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// The memory is page-locked and mapped into the GPU. A Tegra's GPU does not cache it.
    Pinned,
    /// Both processors cache the memory. It is attached to the host, except while a `GpuWork` attaches it to a stream.
    Managed,
}

/// Memory that the CPU and the GPU use in turn.
pub struct HostMemory {
    pub(super) textures: Textures,
    pub(super) sharing: Sharing,
    /// This is true while the memory is attached to a stream, and stays true if the driver fails to detach it. The
    /// memory then reads as empty, because on a Tegra any access by the CPU would be a SIGSEGV.
    pub(super) attached_to_gpu: bool,
    pub(super) address: u64,
    host: *mut u8,
    pub(super) len: usize,
    pub(super) device: Arc<Device>,
}

// SAFETY: the allocation is owned and tied to no thread.
unsafe impl Send for HostMemory {}
// SAFETY: a shared borrow only reads, and excludes the exclusive one that the GPU needs.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    pub fn new(device: &Arc<Device>, sharing: Sharing, len: usize, purpose: &str) -> Result<Self> {
        if sharing == Sharing::Managed && !device.properties.integrated {
            return Err(Error::failed("managed memory is only used on an integrated GPU"));
        }
        let driver = device.enter()?;
        let len = len.max(1).checked_next_multiple_of(PAGE).unwrap_or(len);
        let (mut host, mut address) = (std::ptr::null_mut(), 0);
        if sharing == Sharing::Managed {
            // It starts attached to the host, because the CPU faults on globally attached memory while any kernel runs.
            let flags = CUmemAttach_flags::CU_MEM_ATTACH_HOST as u32;
            // SAFETY: the call writes one address.
            let status = unsafe { (driver.calls.cuMemAllocManaged)(&mut address, len, flags) };
            check_allocation(status, "cuMemAllocManaged", len, purpose)?;
            host = address as *mut _;
        } else {
            // SAFETY: the call writes one pointer.
            let status = unsafe { (driver.calls.cuMemHostAlloc)(&mut host, len, CU_MEMHOSTALLOC_DEVICEMAP) };
            check_allocation(status, "cuMemHostAlloc", len, purpose)?;
        }
        let (textures, device) = (Textures::new(device), device.clone());
        let mut memory = Self { textures, sharing, attached_to_gpu: false, address, host: host.cast(), len, device };
        if sharing == Sharing::Pinned {
            // SAFETY: `host` is a mapped allocation, and the call writes one address.
            unsafe { call!(driver, cuMemHostGetDevicePointer_v2(&mut memory.address, host, 0)) }?;
        }
        // SAFETY: `len` bytes were just allocated there. Slices may only be made of initialised bytes.
        unsafe { memory.host.write_bytes(0, len) };
        Ok(memory)
    }

    pub fn sharing(&self) -> Sharing {
        self.sharing
    }

    pub fn belongs_to(&self, device: &Arc<Device>) -> bool {
        Arc::ptr_eq(&self.device, device)
    }

    fn usable_len(&self) -> usize {
        if self.attached_to_gpu { 0 } else { self.len }
    }
}

impl Memory for HostMemory {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are initialised and ours. The GPU has them only under an exclusive borrow.
        unsafe { std::slice::from_raw_parts(self.host, self.usable_len()) }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and this borrow is the exclusive one.
        unsafe { std::slice::from_raw_parts_mut(self.host, self.usable_len()) }
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        self.textures.clear();
        // SAFETY: the allocation is ours, and no `GpuWork` can still be borrowing it.
        self.device.release(|driver| unsafe {
            match self.sharing {
                Sharing::Pinned => call!(driver, cuMemFreeHost(self.host.cast())),
                Sharing::Managed => call!(driver, cuMemFree_v2(self.address)),
            }
        });
    }
}
