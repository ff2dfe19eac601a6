//! Where an array lies, and how a call's `target` chooses where it runs.

use std::ffi::CString;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::Gpu;
use crate::error::NoGpuWarning;

#[derive(Clone, Copy)]
pub enum Place {
    Host,
    Gpu(&'static Gpu),
}

impl Place {
    pub fn gpu(self) -> Option<&'static Gpu> {
        match self {
            Self::Host => None,
            Self::Gpu(gpu) => Some(gpu),
        }
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.gpu().map(|gpu| gpu.index) == other.gpu().map(|gpu| gpu.index)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("cpu"),
            Self::Gpu(gpu) => write!(f, "cuda:{}", gpu.index),
        }
    }
}

/// The `target` argument of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Auto,
    /// No target was named, and an operand is a device array, which stays where it is even if that is the CPU.
    Stay,
    Cpu,
    Cuda(Option<u32>),
}

impl Target {
    /// Reads a target. `parallel` is Numba's name for all of the CPU's cores.
    pub fn parse(text: Option<&str>) -> PyResult<Self> {
        match text {
            None | Some("auto") => Ok(Self::Auto),
            Some("cpu" | "parallel") => Ok(Self::Cpu),
            Some("cuda" | "gpu") => Ok(Self::Cuda(None)),
            Some(other) => match other.strip_prefix("cuda:").map(str::parse) {
                Some(Ok(index)) => Ok(Self::Cuda(Some(index))),
                _ => Err(PyValueError::new_err(format!("{other:?} is no target; use auto, cpu, cuda or cuda:N"))),
            },
        }
    }

    /// Returns the target of a call that may have been given a device array.
    #[must_use]
    pub fn for_call(self, has_device_array: bool) -> Self {
        if has_device_array && self == Self::Auto { Self::Stay } else { self }
    }

    /// Returns the target that `WARPLINE_BACKEND` named when it was first needed.
    fn from_environment() -> PyResult<Self> {
        static TEXT: OnceLock<String> = OnceLock::new();
        let text = TEXT.get_or_init(|| std::env::var("WARPLINE_BACKEND").unwrap_or_default().trim().to_lowercase());
        Self::parse(Some(text.as_str()).filter(|text| !text.is_empty())).map_err(|_| {
            PyValueError::new_err(format!("WARPLINE_BACKEND is {text:?}; set it to auto, cpu, cuda or cuda:N"))
        })
    }

    /// Chooses where to run, for operands that lie in `places`. Work goes to the GPU that holds its operands.
    pub fn choose(self, py: Python, places: impl IntoIterator<Item = Place>) -> PyResult<Place> {
        let mut held = None;
        for gpu in places.into_iter().filter_map(Place::gpu) {
            Gpu::check_fork()?;
            let first: &Gpu = held.get_or_insert(gpu);
            if first.index != gpu.index {
                return Err(PyValueError::new_err(format!(
                    "one array is on cuda:{0} and another on cuda:{1}; move it with to_device(array, \"cuda:{0}\")",
                    first.index, gpu.index
                )));
            }
        }
        match (self, held) {
            (Self::Cpu, _) | (Self::Stay, None) => Ok(Place::Host),
            (Self::Auto | Self::Stay | Self::Cuda(None), Some(gpu)) => Ok(Place::Gpu(gpu)),
            (Self::Cuda(index), _) => Gpu::get(py, index.unwrap_or(0)).map(Place::Gpu),
            (Self::Auto, None) => match Self::from_environment()? {
                Self::Auto => first_gpu_or_host(py),
                named => named.choose(py, []),
            },
        }
    }
}

/// Returns the first GPU. If that cannot be used, it warns once and returns the host.
fn first_gpu_or_host(py: Python) -> PyResult<Place> {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if HAS_WARNED.load(Ordering::Relaxed) {
        return Ok(Place::Host);
    }
    Gpu::get(py, 0).map(Place::Gpu).or_else(|error| {
        let text = format!(
            "warpline runs on the CPU, because {}\nPass target=\"cpu\", or set WARPLINE_BACKEND=cpu, to choose that.",
            error.value(py)
        );
        HAS_WARNED.store(true, Ordering::Relaxed);
        PyErr::warn(py, &py.get_type::<NoGpuWarning>(), &CString::new(text)?, 2)?;
        Ok(Place::Host)
    })
}
