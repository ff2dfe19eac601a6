//! Queues work on CUDA's legacy default stream without waiting for it, for the Python package's device arrays.
//!
//! PyTorch, CuPy and Numba use the same stream unless they are told otherwise, so their work and ours stay in order.
//! Nothing is borrowed here as it is by a `GpuWork`, so the caller must keep each address valid.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{CUcontext, CUevent, CUevent_flags, CUpointer_attribute, CUstream};

use super::library::call;
use super::{CudaStatus, Device, DeviceMemory, Driver, Function, LaunchShape, Module, Stream};
use crate::base::error::{Error, Result};

/// The handle of the legacy default stream.
const DEFAULT: CUstream = null_mut();

/// The default stream of one GPU's primary context.
pub struct DefaultStream(Arc<Device>);

/// Device memory that is freed when it is dropped.
pub struct RawMemory(Option<DeviceMemory>);

/// A compiled kernel, which is unloaded when it is dropped.
pub struct RawKernel(Option<Function>);

/// Makes the context that was current on this thread current again when it is dropped. Other libraries take that
/// context for their current device, so ours must not replace it.
pub struct CallersContext(Option<(&'static Driver, CUcontext)>);

impl CallersContext {
    /// Remembers the current context. It loads the driver, so only code that is about to use a GPU should call it.
    pub fn save() -> Self {
        let mut context = null_mut();
        // SAFETY: the call writes one handle.
        let driver =
            Driver::get().ok().filter(|driver| unsafe { call!(driver, cuCtxGetCurrent(&mut context)) }.is_ok());
        Self(driver.filter(|_| !context.is_null()).map(|driver| (driver, context)))
    }
}

impl Drop for CallersContext {
    fn drop(&mut self) {
        if let Some((driver, context)) = self.0 {
            // SAFETY: the context was current on this thread a moment ago. A failure shows at its owner's next call.
            let _ = unsafe { (driver.calls.cuCtxSetCurrent)(context) };
        }
    }
}

impl RawMemory {
    /// Returns the address of the first byte, which is aligned to at least 256 bytes.
    pub fn address(&self) -> u64 {
        self.0.as_ref().map_or(0, |memory| memory.address)
    }
}

impl Drop for RawMemory {
    fn drop(&mut self) {
        let _context = CallersContext::save();
        self.0 = None;
    }
}

impl Drop for RawKernel {
    fn drop(&mut self) {
        let _context = CallersContext::save();
        self.0 = None;
    }
}

impl DefaultStream {
    /// Opens a GPU. Unlike the service, it leaves the way in which a discrete GPU's context waits as CUDA chose it,
    /// because other libraries in the process share that context.
    pub fn open(index: u32) -> Result<Self> {
        let _context = CallersContext::save();
        Device::open_as_guest(index).map(Self)
    }

    /// Returns the index of the GPU that `address` belongs to, or an error if no GPU knows it.
    pub fn owner_of(address: u64) -> Result<u32> {
        let driver = Driver::get().map_err(|problem| Error::failed(problem.to_string()))?;
        let (mut index, attribute): (c_int, _) = (0, CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
        // SAFETY: for this attribute, the call writes one integer.
        unsafe { call!(driver, cuPointerGetAttribute((&raw mut index).cast(), attribute, address)) }?;
        Ok(index.max(0) as u32)
    }

    /// Names the GPU and its driver.
    pub fn describe(&self) -> String {
        format!("{}, CUDA driver {}", self.0.properties.name, self.0.driver.version)
    }

    /// Returns the size of the GPU's memory.
    pub fn memory_bytes(&self) -> u64 {
        self.0.properties.memory_bytes
    }

    pub(crate) fn device(&self) -> &Arc<Device> {
        &self.0
    }

    fn in_context<T>(&self, work: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        let _context = CallersContext::save();
        work(self.0.enter()?)
    }

    /// Allocates memory with arbitrary contents.
    pub fn allocate(&self, bytes: usize) -> Result<RawMemory> {
        self.in_context(|_| Ok(RawMemory(Some(DeviceMemory::new(&self.0, bytes, "an array")?))))
    }

    /// Compiles PTX, and returns its kernel `name`.
    ///
    /// The linker, which `Module::load` uses, gives a kernel far more registers, and so makes it slower.
    pub fn compile(&self, ptx: &str, name: &'static CStr) -> Result<RawKernel> {
        self.in_context(|_| Ok(RawKernel(Some(Module::load_directly(&self.0, ptx.as_bytes())?.function(name)?))))
    }

    /// Queues a kernel.
    ///
    /// # Safety
    /// `argument` must be the kernel's one parameter. The kernel and all memory that it touches must stay alive until
    /// it has run.
    pub unsafe fn launch(&self, kernel: &RawKernel, blocks: u64, threads: u32, argument: &[u64]) -> Result<()> {
        let Some(function) = &kernel.0 else { return Ok(()) };
        // SAFETY: the caller's promise is the same.
        unsafe { self.launch_function(function, LaunchShape { blocks, threads }, argument) }
    }

    /// Works like `launch`, with a kernel of a module that the caller has loaded.
    pub(crate) unsafe fn launch_function<T: ?Sized>(
        &self,
        function: &Function,
        shape: LaunchShape,
        argument: &T,
    ) -> Result<()> {
        shape.check(&self.0.properties.limits, function.limits)?;
        let (handle, blocks, threads) = (function.handle, shape.blocks as u32, shape.threads);
        let mut arguments = [std::ptr::from_ref(argument).cast::<c_void>().cast_mut()];
        // SAFETY: the caller vouches for the argument, which the driver copies before it returns.
        self.in_context(|driver| unsafe {
            call!(
                driver,
                cuLaunchKernel(handle, blocks, 1, 1, threads, 1, 1, 0, DEFAULT, arguments.as_mut_ptr(), null_mut())
            )
        })
    }

    /// Copies bytes to the GPU after all queued work, and waits for that.
    ///
    /// # Safety
    /// `to` must have room for the bytes.
    pub unsafe fn upload(&self, bytes: &[u8], to: u64) -> Result<()> {
        // SAFETY: both ends hold the bytes, and stay valid until the wait has returned.
        let queued = self.in_context(|driver| unsafe {
            call!(driver, cuMemcpyHtoDAsync_v2(to, bytes.as_ptr().cast(), bytes.len(), DEFAULT))
        });
        queued.and(self.wait())
    }

    /// Copies bytes from the GPU after all queued work, and waits for that.
    ///
    /// # Safety
    /// `from` must hold as many bytes as are asked for.
    pub unsafe fn download(&self, from: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: both ends hold the bytes, and stay valid until the wait has returned.
        let queued = self.in_context(|driver| unsafe {
            call!(driver, cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), from, bytes.len(), DEFAULT))
        });
        queued.and(self.wait())
    }

    /// Queues the filling of `len` bytes with one value.
    ///
    /// # Safety
    /// The bytes must stay allocated until that has happened.
    pub unsafe fn fill(&self, address: u64, value: u8, len: usize) -> Result<()> {
        // SAFETY: the caller vouches for the bytes.
        self.in_context(|driver| unsafe { call!(driver, cuMemsetD8Async(address, value, len, DEFAULT)) })
    }

    /// Fills `len` bytes at once, without waiting for the queued work. That is how a running kernel is told to stop.
    ///
    /// # Safety
    /// The bytes must be allocated.
    pub unsafe fn fill_now(&self, address: u64, value: u8, len: usize) -> Result<()> {
        self.in_context(|driver| {
            let mut side = Stream::new(&self.0)?;
            // SAFETY: the caller vouches for the bytes, and `run` waits for the stream.
            let queued = unsafe { call!(driver, cuMemsetD8Async(address, value, len, side.handle)) };
            side.run(|_| queued)
        })
    }

    /// Marks the work that is queued so far. Other threads may keep the stream busy long after that has finished.
    pub fn mark(&self) -> Result<StreamMark<'_>> {
        // SAFETY: the default stream always exists.
        unsafe { self.mark_on(DEFAULT) }
    }

    /// # Safety
    /// `stream` must be a live stream on this GPU.
    unsafe fn mark_on(&self, stream: CUstream) -> Result<StreamMark<'_>> {
        let mut event = null_mut();
        // SAFETY: the first call writes one handle, and the caller vouches for the stream.
        self.in_context(|driver| unsafe {
            call!(driver, cuEventCreate(&mut event, CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
            let mark = StreamMark { owner: self, event };
            call!(driver, cuEventRecord(event, stream)).map(|()| mark)
        })
    }

    /// Waits for all queued work.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the default stream always exists.
        self.in_context(|driver| unsafe { call!(driver, cuStreamSynchronize(DEFAULT)) })
    }

    /// Waits for the work of every stream in the context, whichever library it belongs to.
    pub fn wait_for_all_streams(&self) -> Result<()> {
        // SAFETY: the call takes no arguments.
        self.in_context(|driver| unsafe { call!(driver, cuCtxSynchronize()) })
    }

    /// Makes work that is later queued on `waiting` start after all that is now queued on `running`. 0 is the default
    /// stream.
    ///
    /// # Safety
    /// Both must be handles of live streams on this GPU.
    pub unsafe fn order(&self, running: usize, waiting: usize) -> Result<()> {
        // SAFETY: the caller vouches for the streams. The driver keeps a destroyed event until it has been waited for.
        self.in_context(|driver| unsafe {
            let mark = self.mark_on(running as CUstream)?;
            call!(driver, cuStreamWaitEvent(waiting as CUstream, mark.event, 0))
        })
    }
}

/// A point in a stream's work.
pub struct StreamMark<'a> {
    owner: &'a DefaultStream,
    event: CUevent,
}

// SAFETY: an event belongs to its context and not to a thread.
unsafe impl Send for StreamMark<'_> {}
// SAFETY: any number of threads may query an event.
unsafe impl Sync for StreamMark<'_> {}

impl StreamMark<'_> {
    /// Returns whether all work before the mark has finished.
    pub fn is_reached(&self) -> Result<bool> {
        // SAFETY: the event lives as long as `self`.
        self.owner.in_context(|driver| match unsafe { (driver.calls.cuEventQuery)(self.event) } {
            CudaStatus::NOT_READY => Ok(false),
            status => status.check("cuEventQuery").map(|()| true),
        })
    }
}

impl Drop for StreamMark<'_> {
    fn drop(&mut self) {
        // SAFETY: the event is ours. A failure means a lost context, which the next call reports.
        let _ = self.owner.in_context(|driver| unsafe { call!(driver, cuEventDestroy_v2(self.event)) });
    }
}
