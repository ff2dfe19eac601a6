//! Writes a program as PTX for the layout of a call, has the driver compile that, and launches it.
#![allow(unsafe_code)]

mod control;
mod instructions;
mod module;
mod variant;
mod writer;

use std::sync::{Arc, Mutex};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use warpline::arrays::internal::RawKernel;

use self::variant::Variant;
use super::layout::{Input, Layout};
use super::program::{Program, Stop};
use crate::dtype::DType;
use crate::error::exception;
use crate::tensor::{Gpu, Place, Tensor};
use crate::threads::{lock, without_gil};

/// The driver passes a kernel at most 4096 bytes.
const MAX_ARGUMENT_WORDS: usize = 512;

/// Returns the PTX that a call with these operands would compile, wherever they lie.
pub fn ptx_for_tests(program: &Program, inputs: &[Input], output: &Tensor) -> String {
    module::ptx(program, &Variant::new(program, &Layout::new(inputs, output)))
}

struct Compiled {
    gpu: &'static Gpu,
    variant: Variant,
    kernel: Option<RawKernel>,
}

impl Drop for Compiled {
    fn drop(&mut self) {
        if Gpu::is_lost_by_fork() {
            // The kernel is the parent's, and a child must not call the driver.
            std::mem::forget(self.kernel.take());
        } else {
            // The kernel may still be queued. A failed wait means a lost context, which the next call reports.
            let _ = without_gil(|| self.gpu.stream.wait());
        }
    }
}

/// The kernels that have been compiled for one program.
#[derive(Default)]
pub struct Variants(Mutex<Vec<Arc<Compiled>>>);

impl Variants {
    fn get(&self, py: Python, gpu: &'static Gpu, program: &Program, variant: Variant) -> PyResult<Arc<Compiled>> {
        if let Some(known) = lock(&self.0).iter().find(|known| known.gpu.index == gpu.index && known.variant == variant)
        {
            return Ok(known.clone());
        }
        let kernel = py.detach(|| gpu.stream.compile(&module::ptx(program, &variant), module::KERNEL_NAME));
        let kernel = kernel.map_err(|error| exception(error.about("the driver cannot compile the function")))?;
        let compiled = Arc::new(Compiled { gpu, variant, kernel: Some(kernel) });
        lock(&self.0).push(compiled.clone());
        Ok(compiled)
    }

    /// Queues the program. If it can stop at an element, this waits for it, and Ctrl-C ends its loops.
    ///
    /// # Safety
    /// The layout must describe memory on `gpu` of the program's types, which stays valid until the kernel has run.
    pub unsafe fn launch(
        &self,
        py: Python,
        gpu: &'static Gpu,
        program: &Program,
        layout: &Layout,
        max_iterations: u32,
    ) -> PyResult<Option<Stop>> {
        let variant = Variant::new(program, layout);
        if variant.word_count() > MAX_ARGUMENT_WORDS {
            return Err(PyValueError::new_err(
                "the arrays have too many strided axes for a GPU kernel; pass contiguous copies of one shape",
            ));
        }
        let compiled = self.get(py, gpu, program, variant)?;
        let Compiled { variant, kernel: Some(kernel), .. } = &*compiled else { return Ok(None) };
        let status = program.can_stop().then(|| Tensor::empty(py, Place::Gpu(gpu), DType::UInt64, &[])).transpose()?;
        let status_address = status.as_ref().map_or(0, Tensor::address);
        let (blocks, argument) = variant.launch(layout, status_address, max_iterations);
        // SAFETY: the kernel walks the layout, and writes the status, which is ours until the wait below has ended.
        py.detach(|| unsafe {
            if status.is_some() {
                gpu.stream.fill(status_address, 0, size_of::<u64>())?;
            }
            gpu.stream.launch(kernel, blocks, variant::THREADS, &argument)
        })
        .map_err(exception)?;
        if status.is_none() {
            return Ok(None);
        }
        let (waited, mut word) = (gpu.wait(py), [0; size_of::<u64>()]);
        // SAFETY: the status is one word, and is still allocated.
        py.detach(|| unsafe {
            // The status is set again and again, because the fill above may still be queued, and would clear it.
            if waited.is_err() {
                let mark = gpu.stream.mark()?;
                while !mark.is_reached()? {
                    gpu.stream.fill_now(status_address, u8::MAX, size_of::<u64>())?;
                }
            }
            gpu.stream.download(status_address, &mut word)
        })
        .map_err(exception)?;
        waited.map(|()| control::decode_status(u64::from_le_bytes(word)))
    }
}
