//! Dewarps one array, where it lies.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex};
use std::time::Instant;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use warpline::vision::internal::dewarp::{Dewarping, Raster, RasterKernels, RasterLayout, layout};
use warpline::vision::{Lens, Mount, View};

use super::arguments::{self, ViewKeys};
use super::calls::{self, briefly};
use super::lens;
use crate::dtype::DType;
use crate::error::exception;
use crate::interop::{Operand, to_python};
use crate::tensor::{Gpu, Place, Shape, Target, Tensor, describe_shape};
use crate::threads::{SIGNAL_PERIOD, check_signals, lock};

/// An aligned tensor of height, width and perhaps channels.
struct Picture {
    tensor: Tensor,
    layout: RasterLayout,
}

impl Picture {
    /// Copies the tensor only if it lies elsewhere or is not aligned.
    fn on(py: Python, tensor: &Tensor, place: Place) -> PyResult<Self> {
        let layout_of = |tensor: &Tensor| {
            let ([height, width] | [height, width, _]) = *tensor.shape() else {
                return Err(PyValueError::new_err(format!(
                    "image must have the shape (height, width) or (height, width, channels), not {}",
                    describe_shape(tensor.shape())
                )));
            };
            let stride =
                |axis: usize| tensor.strides().get(axis).map_or(0, |bytes| bytes / tensor.dtype().size() as isize);
            let size = [width, height].map(|side| side.try_into().unwrap_or(u32::MAX));
            layout(size, tensor.shape().get(2).copied().unwrap_or(1), [1, 0, 2].map(stride)).map_err(calls::exception)
        };
        let layout = layout_of(tensor)?;
        if tensor.place() == place && tensor.is_aligned() {
            return Ok(Self { tensor: tensor.clone(), layout });
        }
        let tensor = tensor.contiguous_on(py, place)?;
        Ok(Self { layout: layout_of(&tensor)?, tensor })
    }

    /// Returns the picture's memory if it lies on the host.
    fn raster(&self) -> Option<Raster<'_>> {
        let extent = self.tensor.extent();
        (self.tensor.place() == Place::Host).then(|| {
            // SAFETY: the tensor keeps its allocation alive, and the extent lies in that. As with NumPy's own functions,
            // the user must not change the picture from another thread meanwhile.
            let bytes =
                unsafe { std::slice::from_raw_parts(extent.start as *const u8, (extent.end - extent.start) as usize) };
            Raster { bytes, sample: self.tensor.dtype().scalar_type(), layout: self.layout }
        })
    }

    /// Places the lens. A picture on a GPU is fetched only if the lens must look at one, and has seen none like it.
    fn dewarping(&self, py: Python, lens: &Lens, mount: &Mount, view: &View) -> PyResult<Dewarping> {
        if let Some(raster) = self.raster() {
            return briefly(py, || Dewarping::new(lens, mount, view, raster));
        }
        match briefly(py, || Dewarping::unseen(lens, mount, view, &self.layout, self.tensor.dtype().scalar_type()))? {
            Some(dewarping) => Ok(dewarping),
            None => Self::on(py, &self.tensor, Place::Host)?.dewarping(py, lens, mount, view),
        }
    }
}

/// Returns one view of `image`, or writes it into `out` and returns that.
#[pyfunction]
pub fn dewarp<'py>(
    image: &Bound<'py, PyAny>,
    lens: &lens::Lens,
    mount: Option<&str>,
    view: ViewKeys,
    target: Option<&str>,
    device: Option<bool>,
    out: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, Operand { tensor: image, is_device_array }) = (image.py(), Operand::read(image)?);
    let given = out.as_ref().map(Operand::read_output).transpose()?.map(|operand| operand.tensor);
    let places = [image.place(), given.as_ref().map_or(Place::Host, Tensor::place)];
    let place = match Target::parse(target)? {
        // The CPU has made a view before the picture could have reached a GPU.
        Target::Auto if device != Some(true) && places == [Place::Host; 2] => Place::Host,
        target => target.choose(py, places)?,
    };
    let (view, mount) = (arguments::view(&view), arguments::mount(mount)?.unwrap_or_default());
    // A mean of truth values is no truth value.
    let view = if image.dtype() == DType::Bool { view.set("sampling", "nearest") } else { view };
    let picture = Picture::on(py, &image, image.place())?;
    let dewarping = picture.dewarping(py, &lens.0, &mount, &view)?;
    let ([width, height], picture) = (dewarping.size(), Picture::on(py, &picture.tensor, place)?);
    let shape: Shape = [height as usize, width as usize].into_iter().chain(image.shape().get(2).copied()).collect();

    let direct = given.as_ref().map(|given| check_output(given, &picture.tensor, &shape)).transpose()? == Some(true);
    let mut output = match &given {
        Some(given) if direct => given.clone(),
        _ => Tensor::empty(py, place, image.dtype(), &shape)?,
    };
    if let Some(raster) = picture.raster() {
        on_cpu(py, &dewarping, raster, output.bytes_mut()?)?;
    } else if let Some(gpu) = place.gpu() {
        on_gpu(py, gpu, &dewarping, &picture, &output)?;
    }
    match out.zip(given) {
        Some((out, _)) if direct => Ok(out),
        Some((out, given)) => given.assign(py, &output).map(|()| out),
        None => to_python(py, output, device.unwrap_or(is_device_array)),
    }
}

/// Fails unless `out` suits the view. Returns whether the view can be drawn straight into it.
fn check_output(out: &Tensor, picture: &Tensor, shape: &[usize]) -> PyResult<bool> {
    if out.shape() != shape {
        let (has, needs) = (describe_shape(out.shape()), describe_shape(shape));
        return Err(PyValueError::new_err(format!("out has the shape {has}, but the view has {needs}")));
    }
    if out.dtype() != picture.dtype() {
        return Err(PyTypeError::new_err(format!("out holds {}, but the view holds {}", out.dtype(), picture.dtype())));
    }
    let (read, written) = (picture.extent(), out.extent());
    let is_apart = read.end <= written.start || written.end <= read.start;
    Ok(out.place() == picture.place() && out.is_contiguous() && out.is_aligned() && is_apart)
}

fn on_cpu(py: Python, dewarping: &Dewarping, picture: Raster, out: &mut [u8]) -> PyResult<()> {
    py.detach(|| {
        let (mut checked, mut signals) = (Instant::now(), Ok(()));
        let drawn = dewarping.on_cpu(picture, out, &mut || {
            if checked.elapsed() > SIGNAL_PERIOD {
                (signals, checked) = (check_signals(), Instant::now());
            }
            signals.is_ok()
        });
        signals.and(drawn.map(drop).map_err(calls::exception))
    })
}

fn on_gpu(py: Python, gpu: &'static Gpu, dewarping: &Dewarping, picture: &Picture, out: &Tensor) -> PyResult<()> {
    let job = dewarping.gpu_job(picture.tensor.dtype().scalar_type(), picture.layout).map_err(calls::exception)?;
    let (kernels, [_, scratch, _]) = (kernels(py, gpu)?, job.bytes());
    let scratch = (scratch > 0).then(|| Tensor::empty(py, Place::Gpu(gpu), DType::UInt8, &[scratch])).transpose()?;
    let addresses = [picture.tensor.extent().start as u64, scratch.as_ref().map_or(0, Tensor::address), out.address()];
    // SAFETY: the tensors are aligned, lie on this GPU and have the job's sizes. Their storage waits for the kernels
    // before it gives the memory to anything but our own stream, and the kernels are never unloaded.
    py.detach(|| unsafe { kernels.queue(&gpu.stream, &job, addresses) }).map_err(exception)?;
    // Another library may go on with such memory on a stream that does not wait for ours.
    if picture.tensor.is_shared() || out.is_shared() { gpu.wait(py) } else { Ok(()) }
}

fn kernels(py: Python, gpu: &Gpu) -> PyResult<Arc<RasterKernels>> {
    static LOADED: Mutex<Vec<(u32, Arc<RasterKernels>)>> = Mutex::new(Vec::new());
    if let Some((_, kernels)) = lock(&LOADED).iter().find(|(index, _)| *index == gpu.index) {
        return Ok(kernels.clone());
    }
    let kernels = Arc::new(py.detach(|| RasterKernels::load_for(&gpu.stream)).map_err(exception)?);
    lock(&LOADED).push((gpu.index, kernels.clone()));
    Ok(kernels)
}
