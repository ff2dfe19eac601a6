//! Runs GPU work in a scope: memory that is lent to the work stays borrowed until the GPU has finished.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::sys::{CUDA_MEMCPY2D, CUmemAttach_flags, CUmemorytype, CUstream, CUstream_flags};

use super::library::call;
use super::{
    ComponentTexture, CudaStatus, Device, DeviceMemory, Driver, Function, HostMemory, LaunchShape, Sharing, Span,
};
use crate::base::error::{Error, ErrorKind, Result};
use crate::media::frame::{Layout, Plane};

/// How long a wait polls before it sleeps. Polling sees short work end sooner, and costs 1% of a core at camera rates.
const POLL_DURATION: Duration = Duration::from_micros(350);

/// A queue of copies and launches that the GPU runs in order.
pub struct Stream {
    pub(super) handle: CUstream,
    device: Arc<Device>,
    poll_duration: Duration,
}

// SAFETY: a stream belongs to its context and not to a thread.
unsafe impl Send for Stream {}

impl Stream {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: the call writes one handle.
        unsafe { call!(device.enter()?, cuStreamCreate(&mut handle, CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?;
        Ok(Self { handle, device: device.clone(), poll_duration: POLL_DURATION })
    }

    /// Makes every wait on this stream sleep at once.
    #[must_use]
    pub fn without_polling(mut self) -> Self {
        self.poll_duration = Duration::ZERO;
        self
    }

    /// Lets `queue` put work on the stream, and waits for all of it, whether `queue` fails, panics or succeeds.
    ///
    /// As with `std::thread::scope`, `queue` must work for any `'work`, so it cannot choose that lifetime. It can
    /// therefore lend only what outlives this call, and no `Span` can leave it or pass into another `GpuWork`.
    pub fn run<'env>(&mut self, queue: impl for<'work> FnOnce(&mut GpuWork<'work, 'env>) -> Result<()>) -> Result<()> {
        let driver = self.device.enter()?;
        let mut work =
            GpuWork { stream: self, driver, managed: None, finished: false, _work: PhantomData, _env: PhantomData };
        let queued = queue(&mut work);
        queued.and(work.finish())
    }

    /// Makes the error of failed work fatal if the context is poisoned.
    ///
    /// The status alone does not always tell, since drivers also use "unknown error" and newer codes for a
    /// poisoned context. But in such a context even waiting for an idle stream fails.
    pub fn fatal_if_lost(&mut self, error: Error) -> Error {
        match self.run(|_| Ok(())) {
            Err(lost) if error.kind() != ErrorKind::Fatal => {
                lost.about(format_args!("{error}. After that")).into_fatal()
            }
            _ => error,
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours and idle.
        self.device.release(|driver| unsafe { call!(driver, cuStreamDestroy_v2(self.handle)) });
    }
}

/// The copies and launches of one call to `Stream::run`.
///
/// `'work` lasts until the GPU has finished them, and identifies this `GpuWork`. `'env` is the lifetime of whatever
/// the closure borrows from outside, which outlives `'work`.
pub struct GpuWork<'work, 'env: 'work> {
    stream: &'work Stream,
    driver: &'static Driver,
    /// The address and the `attached_to_gpu` flag of the managed frame that is attached to the stream, if any.
    managed: Option<(u64, &'work mut bool)>,
    finished: bool,
    // Both lifetimes are invariant, so that the compiler can neither shorten nor lengthen them.
    _work: PhantomData<&'work mut &'work ()>,
    _env: PhantomData<&'env mut &'env ()>,
}

/// A frame that kernels may read, and paint masks into.
#[derive(Clone, Copy)]
pub struct LentFrame<'work> {
    // The fields are private, because launches rely on the layout lying within the lent memory.
    address: u64,
    layout: Layout,
    textures: [ComponentTexture; 3],
    _span: Span<'work>,
}

impl LentFrame<'_> {
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn textures(&self) -> [ComponentTexture; 3] {
        self.textures
    }
}

impl<'work> GpuWork<'work, '_> {
    /// Lends device memory for the GPU to read and write.
    pub fn lend_device(&mut self, memory: &'work mut DeviceMemory) -> Span<'work> {
        Span::new(memory.address, memory.len())
    }

    /// Lends memory that other work may read at the same time. Only its sole owner may have it written.
    pub fn lend_shared(&mut self, memory: &'work DeviceMemory) -> Span<'work> {
        Span::new(memory.address, memory.len())
    }

    /// Lends pinned memory for the GPU to write results into.
    pub fn lend_pinned(&mut self, memory: &'work mut HostMemory) -> Result<Span<'work>> {
        if memory.sharing != Sharing::Pinned {
            return Err(Error::failed("the GPU writes its results only into pinned memory"));
        }
        Ok(Span::new(memory.address, memory.len))
    }

    /// Lends a frame to the GPU where it lies.
    pub fn lend_frame(&mut self, memory: &'work mut HostMemory, layout: &Layout) -> Result<LentFrame<'work>> {
        let span = Span::new(memory.address, memory.len);
        let address = span.address_for(layout.byte_len(), "the frame")?;
        if memory.sharing == Sharing::Managed {
            if self.managed.is_some() {
                return Err(Error::failed("one piece of GPU work takes only one managed frame"));
            }
            memory.attached_to_gpu = true;
            self.managed = Some((address, &mut memory.attached_to_gpu));
            self.attach(address, CUmemAttach_flags::CU_MEM_ATTACH_SINGLE)?;
        }
        // The textures are created after the attachment, since a Tegra may keep host-attached memory from the driver.
        let textures = memory.textures.over(address, layout)?;
        Ok(LentFrame { address, layout: *layout, textures, _span: span })
    }

    /// Lends a frame in device memory, having first copied `fresh` there if it is given.
    pub fn lend_copy(
        &mut self,
        memory: &'work mut DeviceMemory,
        layout: &Layout,
        fresh: Option<&'work [u8]>,
    ) -> Result<LentFrame<'work>> {
        let span = Span::new(memory.address, memory.len());
        let address = span.address_for(layout.byte_len(), "the frame")?;
        let textures = memory.textures.over(address, layout)?;
        if let Some(bytes) = fresh {
            self.upload(bytes, span)?;
        }
        Ok(LentFrame { address, layout: *layout, textures, _span: span })
    }

    pub fn upload(&mut self, bytes: &'work [u8], to: Span<'work>) -> Result<()> {
        let address = to.address_for(bytes.len(), "an upload")?;
        // SAFETY: both ends hold `bytes.len()` bytes and stay borrowed until the stream has drained.
        unsafe {
            call!(self.driver, cuMemcpyHtoDAsync_v2(address, bytes.as_ptr().cast(), bytes.len(), self.stream.handle))
        }
    }

    pub fn download(&mut self, from: Span<'work>, bytes: &'work mut [u8]) -> Result<()> {
        let (address, len) = (from.address_for(bytes.len(), "a download")?, bytes.len());
        // SAFETY: both ends hold `len` bytes and stay borrowed until the stream has drained.
        unsafe { call!(self.driver, cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), address, len, self.stream.handle)) }
    }

    /// Copies a rectangle of `row_bytes` by `rows` from a plane in one span to a plane in another.
    pub fn copy_rows(
        &mut self,
        from: (Span<'work>, Plane),
        to: (Span<'work>, Plane),
        (row_bytes, rows): (usize, usize),
    ) -> Result<()> {
        let start = |(span, plane): (Span, Plane)| {
            span.after(plane.offset).address_for(plane.stride * rows.saturating_sub(1) + row_bytes, "a plane")
        };
        let copy = CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
            srcHost: std::ptr::null(),
            srcDevice: start(from)?,
            srcArray: std::ptr::null_mut(),
            srcPitch: from.1.stride,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
            dstHost: std::ptr::null_mut(),
            dstDevice: start(to)?,
            dstArray: std::ptr::null_mut(),
            dstPitch: to.1.stride,
            WidthInBytes: row_bytes,
            Height: rows,
        };
        // SAFETY: both rectangles lie within their spans, which stay borrowed until the stream has drained.
        unsafe { call!(self.driver, cuMemcpy2DAsync_v2(&copy, self.stream.handle)) }
    }

    /// Fills the span with zeros.
    pub fn clear(&mut self, span: Span<'work>) -> Result<()> {
        let address = span.address_for(0, "")?;
        // SAFETY: the span stays borrowed until the stream has drained.
        unsafe { call!(self.driver, cuMemsetD8Async(address, 0, span.len(), self.stream.handle)) }
    }

    /// Queues a kernel.
    ///
    /// # Safety
    /// `argument` must be the kernel's one parameter. Together with `shape`, it must keep the kernel within
    /// memory that is lent to this work.
    pub unsafe fn launch<T>(&mut self, function: &'work Function, shape: LaunchShape, argument: &T) -> Result<()> {
        let about = |error: Error| error.about(format_args!("kernel {}", function.name));
        shape.check(&self.stream.device.properties.limits, function.limits).map_err(about)?;
        let mut arguments = [std::ptr::from_ref(argument) as *mut c_void];
        let (blocks, threads, stream, extra) =
            (shape.blocks as u32, shape.threads, self.stream.handle, std::ptr::null_mut());
        // SAFETY: the caller vouches for the argument, which the driver copies before it returns.
        unsafe {
            call!(
                self.driver,
                cuLaunchKernel(function.handle, blocks, 1, 1, threads, 1, 1, 0, stream, arguments.as_mut_ptr(), extra)
            )
        }
        .map_err(about)
    }

    fn attach(&self, address: u64, to: CUmemAttach_flags) -> Result<()> {
        // SAFETY: `address` starts a managed allocation that this work has borrowed; 0 means all of it.
        unsafe { call!(self.driver, cuStreamAttachMemAsync(self.stream.handle, address, 0, to as u32)) }
    }

    /// Waits for the GPU, and then hands any managed frame back to the host.
    fn finish(&mut self) -> Result<()> {
        self.finished = true;
        let waited = self.wait();
        let Some((address, attached_to_gpu)) = self.managed.take() else { return waited };
        // Detaching comes after the wait. Behind a running kernel it would need a callback thread on a Tegra, at an
        // unpredictable delay.
        let detached = self.attach(address, CUmemAttach_flags::CU_MEM_ATTACH_HOST);
        waited.and(detached).and(self.synchronise())?;
        *attached_to_gpu = false;
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < self.stream.poll_duration {
            // SAFETY: the stream is alive.
            match unsafe { (self.driver.calls.cuStreamQuery)(self.stream.handle) } {
                CudaStatus::NOT_READY => std::hint::spin_loop(),
                CudaStatus::SUCCESS => return Ok(()),
                // The GPU may still be running, and only a synchronisation settles that.
                status => return self.synchronise().and(status.check("cuStreamQuery")),
            }
        }
        self.synchronise()
    }

    fn synchronise(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        let wait = || unsafe { call!(self.driver, cuStreamSynchronize(self.stream.handle)) };
        // A failed wait is repeated, because the work may still be running on memory that is about to be freed.
        wait().inspect_err(|_| drop(wait()))
    }
}

impl Drop for GpuWork<'_, '_> {
    fn drop(&mut self) {
        // The work is unfinished only during a panic, when the borrows are about to end with the GPU still busy.
        if !self.finished {
            let _ = self.finish();
        }
    }
}
