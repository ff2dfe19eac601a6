//! Runs operations on arrays in device memory. Each returns once the GPU has finished.

use std::sync::Arc;

use super::job::run_job;
use super::map::MapKernelCache;
use super::pool::{DevicePool, PooledBuffer};
use crate::backend::gpu::array_kernels::{Elements, Partial, SCRATCH_BYTES};
use crate::backend::gpu::axis::AxisKernels;
use crate::backend::gpu::binaries;
use crate::backend::gpu::driver::{Device, DeviceMemory, GpuWork, HostMemory, Sharing, Stream};
use crate::backend::gpu::kernels::Kernels;
use crate::base::axis::AxisJob;
use crate::base::element::{Bins, Extreme, Scan, Total, Type};
use crate::base::error::Result;
use crate::formula::map::Map;
use crate::media::frame::Memory;

const WORD: usize = size_of::<u64>();

pub struct DeviceArray {
    buffer: PooledBuffer,
    element: Type,
    len: usize,
}

impl DeviceArray {
    fn lend<'w>(&'w self, work: &mut GpuWork<'w, '_>) -> Elements<'w> {
        Elements { span: work.lend_shared(self.buffer.memory()), element: self.element, len: self.len }
    }
}

/// One stream on one GPU, with the kernels and memory that array operations need.
pub struct ArrayEngine {
    device: Arc<Device>,
    stream: Stream,
    kernels: Kernels,
    map_kernels: MapKernelCache,
    /// These are made on first use, so that a program that never sorts does not carry them.
    axis_kernels: Option<AxisKernels>,
    pool: Arc<DevicePool>,
    scratch: DeviceMemory,
    /// Receives a reduction's result, or the index of the first element at which an operation failed.
    results: HostMemory,
}

impl ArrayEngine {
    pub fn open(index: u32) -> Result<Self> {
        let device = Device::open(index)?;
        Ok(Self {
            stream: Stream::new(&device)?,
            kernels: Kernels::load(
                &device,
                &binaries::candidates(device.properties.capability, device.driver.version),
            )?,
            map_kernels: MapKernelCache::default(),
            axis_kernels: None,
            pool: DevicePool::new(&device),
            scratch: DeviceMemory::new(&device, SCRATCH_BYTES, "array operations")?,
            results: HostMemory::new(&device, Sharing::Pinned, size_of::<Partial>(), "array operations")?,
            device,
        })
    }

    pub fn describe(&self) -> String {
        format!("{}, CUDA driver {}, {}", self.device.properties.name, self.device.driver.version, self.kernels.image)
    }

    fn allocate(&self, element: Type, len: usize) -> Result<DeviceArray> {
        Ok(DeviceArray { buffer: self.pool.take(len.saturating_mul(element.bytes()))?, element, len })
    }

    /// Creates an array from `bytes`, or an array of zeros if there are none.
    pub fn create(&mut self, element: Type, len: usize, bytes: Option<&[u8]>) -> Result<DeviceArray> {
        let array = self.allocate(element, len)?;
        self.stream.run(|work| match (array.lend(work).span, bytes) {
            _ if len == 0 => Ok(()),
            (span, Some(bytes)) => work.upload(bytes, span),
            (span, None) => work.clear(span),
        })?;
        Ok(array)
    }

    /// Fills `bytes` with the array's elements from index `first` on.
    pub fn download(&mut self, array: &DeviceArray, first: usize, bytes: &mut [u8]) -> Result<()> {
        self.stream.run(|work| {
            let span = array.lend(work).span.after(first * array.element.bytes());
            if bytes.is_empty() { Ok(()) } else { work.download(span, bytes) }
        })
    }

    /// Evaluates a formula for each element. It also returns the first index that has no valid result, if any.
    pub fn map(&mut self, map: &Map, inputs: &[&DeviceArray]) -> Result<(DeviceArray, Option<usize>)> {
        let output = self.allocate(map.to, inputs[0].len)?;
        if output.len == 0 {
            return Ok((output, None));
        }
        let kernel = self.map_kernels.get(&self.device, map)?;
        self.stream.run(|work| {
            let fault = work.lend_device(&mut self.scratch).first(WORD);
            let inputs: Vec<_> = inputs.iter().map(|input| input.lend(work).span).collect();
            let span = output.lend(work).span;
            work.clear(fault)?;
            kernel.run(work, &inputs, output.len, span, fault)?;
            work.download(fault, &mut self.results.bytes_mut()[..WORD])
        })?;
        Ok((output, self.fault()))
    }

    /// Decodes the index that a kernel reported. It is stored as its complement, so that 0 means none.
    fn fault(&self) -> Option<usize> {
        let word: u64 = bytemuck::pod_read_unaligned(&self.results.bytes()[..WORD]);
        (word != 0).then_some(!word as usize)
    }

    fn reduce(&mut self, array: &DeviceArray, extreme: Option<Extreme>) -> Result<Partial> {
        self.stream.run(|work| {
            let (input, result) = (array.lend(work), work.lend_pinned(&mut self.results)?);
            let scratch = work.lend_device(&mut self.scratch);
            self.kernels.arrays.reduce(work, input, extreme, result, scratch)
        })?;
        Ok(bytemuck::pod_read_unaligned(&self.results.bytes()[..size_of::<Partial>()]))
    }

    pub fn sum(&mut self, array: &DeviceArray) -> Result<Total> {
        let sum = self.reduce(array, None)?;
        Ok(match array.element {
            Type::F32 => Total { whole: 0, real: f32::from_bits(sum[0] as u32).into() },
            _ => Total { whole: bytemuck::cast(sum), real: 0.0 },
        })
    }

    /// Returns the rank of the least or greatest element, which `Extreme::element` turns back into its value.
    pub fn extreme(&mut self, array: &DeviceArray, which: Extreme) -> Result<u64> {
        self.reduce(array, Some(which)).map(|partial| partial[0])
    }

    pub fn scan(&mut self, array: &DeviceArray, kind: Scan) -> Result<DeviceArray> {
        let output = self.allocate(array.element.total(), array.len)?;
        self.stream.run(|work| {
            let (input, sums, scratch) =
                (array.lend(work), output.lend(work).span, work.lend_device(&mut self.scratch));
            work.clear(scratch.first(WORD))?;
            self.kernels.arrays.scan(work, input, kind, sums, scratch)?;
            work.download(scratch, &mut self.results.bytes_mut()[..WORD])
        })?;
        kind.check(self.fault(), array.len).map(|()| output)
    }

    /// Runs a job, and returns its result's bytes as an array of `element`.
    pub fn run(&mut self, job: &AxisJob, array: &DeviceArray, element: Type) -> Result<DeviceArray> {
        let output = self.allocate(element, job.output_bytes() / element.bytes())?;
        let kernels = self.axis_kernels.get_or_insert_with(|| AxisKernels::new(&self.device));
        run_job(&mut self.stream, &self.pool, kernels, job, array.buffer.memory(), output.buffer.memory())?;
        Ok(output)
    }

    pub fn histogram(&mut self, array: &DeviceArray, bins: &Bins) -> Result<DeviceArray> {
        let (edges, counts) =
            (self.allocate(Type::I64, bins.edges.len())?, self.allocate(Type::I64, bins.edges.len())?);
        self.stream.run(|work| {
            let [input, edges, counts] = [array, &edges, &counts].map(|array| array.lend(work));
            self.kernels.arrays.histogram(work, input, bins, edges.span, counts.span)
        })?;
        Ok(counts)
    }
}
