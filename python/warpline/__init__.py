"""GPU maths and dewarped fisheye frames for NumPy, with only the NVIDIA driver. Without a GPU it runs on the CPU."""

from ._array import DeviceArray
from ._compiler import CompileError
from ._devices import backend, empty, to_device, zeros
from ._native import NoGpuError, NoGpuWarning, WarplineError, __version__, release_memory, synchronize
from ._vectorize import Vectorized, vectorize

__all__ = [
    "CompileError",
    "DeviceArray",
    "NoGpuError",
    "NoGpuWarning",
    "Vectorized",
    "WarplineError",
    "__version__",
    "backend",
    "empty",
    "release_memory",
    "synchronize",
    "to_device",
    "vectorize",
    "zeros",
]
