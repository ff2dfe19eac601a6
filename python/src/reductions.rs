//! Runs the main crate's reductions, scans, sorts and histograms on tensors. `warpline/_reductions.py` arranges the axes.
#![allow(unsafe_code)]

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use warpline::arrays::internal::Error;
use warpline::arrays::internal::axis::{
    AxisJob, AxisOperation, AxisShape, DefaultStreamJobs, EdgeBins, Reduction, SINGLE_THREAD_LEN, SortOutput,
    run_on_cpu,
};

use crate::dtype::DType;
use crate::error::exception;
use crate::interop::{Operand, to_device_array, to_numpy, to_python};
use crate::tensor::{Gpu, Place, Target, Tensor};
use crate::threads::{self, lock};

fn sum_type(dtype: DType) -> DType {
    match dtype.kind() {
        b'f' => dtype,
        b'u' => DType::UInt64,
        _ => DType::Int64,
    }
}

/// Returns a GPU's kernels. Like the GPU itself, they stay until the process ends.
fn jobs_on(gpu: &'static Gpu) -> &'static DefaultStreamJobs {
    static KNOWN: Mutex<Vec<(u32, &'static DefaultStreamJobs)>> = Mutex::new(Vec::new());
    let mut known = lock(&KNOWN);
    if let Some((_, jobs)) = known.iter().find(|(index, _)| *index == gpu.index) {
        return jobs;
    }
    let jobs = Box::leak(Box::new(DefaultStreamJobs::new(&gpu.stream)));
    known.push((gpu.index, jobs));
    jobs
}

/// Runs a job where its contiguous input lies, and returns the result.
fn run(py: Python, job: &AxisJob, input: &Tensor, dtype: DType, shape: &[usize]) -> PyResult<Tensor> {
    // NumPy takes any byte but 0 as true, as in Pillow's masks. A copy makes each 0 or 1.
    let input = &if input.dtype() == DType::Bool { input.copied_to(py, input.place())? } else { input.clone() };
    let mut output = Tensor::empty(py, input.place(), dtype, shape)?;
    if (input.byte_len(), output.byte_len()) != (job.input_bytes(), job.output_bytes()) {
        return Err(PyValueError::new_err("the shapes do not match the array"));
    }
    let Place::Gpu(gpu) = input.place() else {
        let (from, to) = (input.bytes()?, output.bytes_mut()?);
        let result = if input.len() <= SINGLE_THREAD_LEN {
            py.detach(|| run_on_cpu(job, from, to, &AtomicBool::new(false)))
        } else {
            threads::run(py, |cancelled| run_on_cpu(job, from, to, cancelled))?
        };
        return result.map(|()| output).map_err(exception);
    };
    let (jobs, mut scratch, mut refusal) = (jobs_on(gpu), Vec::new(), None);
    let mut allocate = |bytes| match Python::attach(|py| Tensor::empty(py, input.place(), DType::UInt8, &[bytes])) {
        Ok(tensor) => {
            let address = tensor.address();
            scratch.push(tensor);
            Ok(address)
        }
        Err(error) => Err(Error::failed(refusal.insert(error).to_string())),
    };
    // SAFETY: both tensors are contiguous on this GPU, and have the job's sizes. A tensor's memory goes to nothing but
    // the default stream until the work has run.
    let queued = py.detach(|| unsafe { jobs.queue(job, input.address(), output.address(), &mut allocate) });
    queued.map_err(|error| refusal.unwrap_or_else(|| exception(error)))?;
    // Another library may change its array on a stream that does not wait for ours.
    if input.is_shared() {
        gpu.wait(py)?;
    }
    Ok(output)
}

fn contiguous_tensor(array: &Bound<PyAny>, target: Option<&str>) -> PyResult<Tensor> {
    let (py, Operand { tensor, is_device_array }) = (array.py(), Operand::read(array)?);
    tensor.contiguous_on(py, Target::parse(target)?.for_call(is_device_array).choose(py, [tensor.place()])?)
}

/// Returns a `DeviceArray` for any library's device array, and otherwise a NumPy array. Neither is a copy.
#[pyfunction]
fn as_array<'py>(array: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let Operand { tensor, is_device_array } = Operand::read(array)?;
    if is_device_array { to_device_array(array.py(), tensor) } else { to_numpy(array.py(), tensor) }
}

/// Returns the elements as a contiguous `DeviceArray` on the target, which may share the array's memory.
#[pyfunction]
fn contiguous<'py>(array: &Bound<'py, PyAny>, target: Option<&str>) -> PyResult<Bound<'py, PyAny>> {
    to_device_array(array.py(), contiguous_tensor(array, target)?)
}

/// Runs an operation along the middle axis of the array, which is seen as having the shape `axis_shape`.
#[pyfunction]
fn along_axis<'py>(
    operation: &str,
    array: &Bound<'py, PyAny>,
    axis_shape: (usize, usize, usize),
    result_shape: Vec<usize>,
    target: Option<&str>,
    as_device_array: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, input, (outer, len, inner)) = (array.py(), contiguous_tensor(array, target)?, axis_shape);
    let (operation, dtype) = match operation {
        "sum" => (AxisOperation::Reduce(Reduction::Sum), sum_type(input.dtype())),
        "min" => (AxisOperation::Reduce(Reduction::Min), input.dtype()),
        "max" => (AxisOperation::Reduce(Reduction::Max), input.dtype()),
        "cumsum" => (AxisOperation::CumulativeSum, sum_type(input.dtype())),
        "sort" => (AxisOperation::Sort(SortOutput::Elements), input.dtype()),
        "argsort" => (AxisOperation::Sort(SortOutput::Indices), DType::Int64),
        other => return Err(PyValueError::new_err(format!("{other:?} is no operation"))),
    };
    let job =
        AxisJob::new(operation, input.dtype().scalar_type(), AxisShape { outer, len, inner }).map_err(exception)?;
    to_python(py, run(py, &job, &input, dtype, &result_shape)?, as_device_array)
}

/// Counts the elements between `edges`, which are the bytes of float64 values or of integers of the array's type.
#[pyfunction]
fn count_bins<'py>(
    array: &Bound<'py, PyAny>,
    edges: &[u8],
    are_integers: bool,
    as_device_array: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, tensor) = (array.py(), Operand::read(array)?.tensor);
    let (input, scalar) = (tensor.contiguous_on(py, tensor.place())?, tensor.dtype().scalar_type());
    let edges: Vec<u64> = edges.as_chunks().0.iter().map(|bytes| u64::from_ne_bytes(*bytes)).collect();
    let bins = EdgeBins::new(scalar, &edges, are_integers).map_err(exception)?;
    let (count, shape) = (bins.count(), AxisShape { outer: 1, len: input.len(), inner: 1 });
    let job = AxisJob::new(AxisOperation::Histogram(bins), scalar, shape).map_err(exception)?;
    to_python(py, run(py, &job, &input, DType::Int64, &[count])?, as_device_array)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(as_array, module)?)?;
    module.add_function(wrap_pyfunction!(contiguous, module)?)?;
    module.add_function(wrap_pyfunction!(along_axis, module)?)?;
    module.add_function(wrap_pyfunction!(count_bins, module)?)
}
