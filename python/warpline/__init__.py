"""GPU maths and dewarped fisheye frames for NumPy, with only the NVIDIA driver. Without a GPU it runs on the CPU."""

from ._array import DeviceArray
from ._calibrate import Calibration, calibrate
from ._compiler import CompileError
from ._devices import backend, empty, to_device, zeros
from ._dewarp import dewarp
from ._lens import Lens
from ._locate import Location, locate
from ._native import NoGpuError, NoGpuWarning, WarplineError, __version__, release_memory, synchronize
from ._open import Frame, Stream, open
from ._reductions import argsort, cumsum, histogram, max, min, sort, sum
from ._vectorize import Vectorized, vectorize

__all__ = [
    "Calibration",
    "CompileError",
    "DeviceArray",
    "Frame",
    "Lens",
    "Location",
    "NoGpuError",
    "NoGpuWarning",
    "Stream",
    "Vectorized",
    "WarplineError",
    "__version__",
    "argsort",
    "backend",
    "calibrate",
    "cumsum",
    "dewarp",
    "empty",
    "histogram",
    "locate",
    "max",
    "min",
    "open",
    "release_memory",
    "sort",
    "sum",
    "synchronize",
    "to_device",
    "vectorize",
    "zeros",
]
