//! Runs a program over arrays, on the CPU or on the GPU where its output lies.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::cpu::{self, Plan};
use super::gpu::Variants;
use super::layout::{Input, Layout, broadcast};
use super::program::{Program, Stop};
use crate::tensor::{Place, Tensor};

/// A program, with the code that each backend has made of it so far.
pub struct Kernel {
    pub program: Program,
    /// The most times that the loops of one element may go round, in all.
    max_iterations: u32,
    plan: OnceLock<Plan>,
    variants: Variants,
}

impl Kernel {
    pub fn new(program: Program, max_iterations: u32) -> Self {
        Self { program, max_iterations, plan: OnceLock::new(), variants: Variants::default() }
    }

    /// Computes every element of `output`, or returns one that has no result. The inputs must lie in the same place,
    /// and may overlap the output only element for element. Work on a GPU may still be running when this returns.
    pub fn run(&self, py: Python, inputs: &[Input], output: &Tensor) -> PyResult<Option<Stop>> {
        let tensors = inputs.iter().filter_map(Input::tensor).chain([output]);
        let fits = inputs.iter().map(Input::dtype).eq(self.program.inputs.iter().copied())
            && output.dtype() == self.program.output
            && output.is_writable()
            && tensors.clone().all(|tensor| tensor.place() == output.place())
            && broadcast(tensors.clone().map(Tensor::shape))?[..] == *output.shape();
        if !fits {
            return Err(PyValueError::new_err("the arrays do not fit the kernel; please report this"));
        }
        if output.len() == 0 {
            return Ok(None);
        }
        let layout = Layout::new(inputs, output);
        match output.place() {
            Place::Host => {
                let plan = self.plan.get_or_init(|| Plan::new(&self.program));
                // SAFETY: the layout walks the tensors, which are on the host and have the program's types.
                unsafe { cpu::run(py, plan, &layout, self.max_iterations) }
            }
            Place::Gpu(gpu) => {
                // SAFETY: the layout walks the tensors, which are on this GPU and have the program's types. Their
                // storage waits for the kernel before it gives the memory to anything but our own stream.
                let stop = unsafe { self.variants.launch(py, gpu, &self.program, &layout, self.max_iterations) }?;
                // Another library may go on with such memory on a stream that does not wait for ours.
                if tensors.clone().any(Tensor::is_shared) {
                    gpu.wait(py)?;
                }
                Ok(stop)
            }
        }
    }
}
