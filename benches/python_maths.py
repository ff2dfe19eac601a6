#!/usr/bin/env python3
"""Times the Python package's maths beside NumPy, Numba CUDA and CuPy, as far as they and a GPU are there.

Each time is a median on the host's clock, until the GPU has finished. The results are compared before they are timed.
"""

from __future__ import annotations

import argparse
import functools
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import warpline as wl
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating]

WIDTH, HEIGHT = 3840, 2160
# Numba still uses `row_stack`, which NumPy 2.5 has removed.
vars(np).setdefault("row_stack", np.vstack)

FIRST_RESULT = """
import time
start = time.perf_counter()
import math, numpy as np
with_numpy = time.perf_counter()
vars(np).setdefault("row_stack", np.vstack)
from {library} import vectorize

@vectorize(["float32(float32, float32)"], target="cuda")
def spiral(x, y):
    return math.sin(8 * math.atan2(y, x) + math.hypot(x, y) / 16)

x = np.linspace(-1, 1, 1 << 20, dtype=np.float32)
assert abs(spiral(x, x)[-1] - math.sin(2 * math.pi + math.sqrt(2) / 16)) < 1e-5
print(time.perf_counter() - with_numpy, time.perf_counter() - start)
"""


# No library can have a result sooner than this.
DRIVER_ALONE = """
import time
start = time.perf_counter()
import ctypes, numpy
with_numpy = time.perf_counter()
cuda = ctypes.CDLL("libcuda.so.1")
assert cuda.cuInit(0) == 0 and cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
print(time.perf_counter() - with_numpy, time.perf_counter() - start)
"""


def spiral(x: Floats, y: Floats) -> Floats:
    return 0.5 + 0.5 * np.sin(8 * np.arctan2(y, x) + np.hypot(x, y) / 16)


def coordinates(dtype: str) -> list[Floats]:
    return list(np.meshgrid(np.arange(WIDTH, dtype=dtype) - WIDTH // 2, np.arange(HEIGHT, dtype=dtype) - HEIGHT // 2))


def seconds(work: Callable[[], object], calls: int = 1, rounds: int = 15) -> float:
    """Returns the median time of one call, when `calls` are queued before each wait."""

    def once() -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        # All three libraries use the default stream, so this waits for any of them.
        wl.synchronize()
        return (time.perf_counter() - start) / calls

    once()
    return statistics.median(once() for _ in range(rounds))


def show(work: str, ours: float, theirs: float) -> None:
    print(f"{work:66}{ours * 1e6:>12.1f}{theirs * 1e6:>12.1f}{theirs / ours:>8.2f}x", flush=True)


def on_the_cpu() -> None:
    x, y = coordinates("float64")
    function = wl.vectorize(spiral, target="cpu")
    np.testing.assert_allclose(function(x, y), spiral(x, y), atol=1e-12)
    work = f"The spiral, float64, {wl.backend('cpu').description}; NumPy"
    show(work, seconds(lambda: function(x, y)), seconds(lambda: spiral(x, y), rounds=7))


def numba_spirals(dtype: str, arrays: list[Floats]) -> list[Callable[[], object]]:
    """Returns launches of Numba kernels with fastmath and typed constants, in several shapes."""
    from numba import cuda

    half, eight, sixteenth = (np.dtype(dtype).type(value) for value in (0.5, 8, 1 / 16))

    def one_each(x: Floats, y: Floats, out: Floats) -> None:
        i = cuda.grid(1)
        if i < out.size:
            out[i] = half + half * math.sin(eight * math.atan2(y[i], x[i]) + math.hypot(x[i], y[i]) * sixteenth)

    def grid_stride(x: Floats, y: Floats, out: Floats) -> None:
        for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
            out[i] = half + half * math.sin(eight * math.atan2(y[i], x[i]) + math.hypot(x[i], y[i]) * sixteenth)

    def launch(kernel: cuda.dispatcher.CUDADispatcher, threads: int, per_thread: int) -> Callable[[], object]:
        configured = kernel[math.ceil(WIDTH * HEIGHT / threads / per_thread), threads]
        return lambda: configured(*arrays)

    plain, strided = (cuda.jit(fastmath=True)(kernel).specialize(*arrays) for kernel in (one_each, grid_stride))
    shapes = [(plain, 1), (strided, 4), (strided, 16)]
    return [launch(kernel, threads, per_thread) for kernel, per_thread in shapes for threads in (128, 256, 512)]


def spiral_on_the_gpu(dtype: str) -> None:
    from numba import cuda

    x, y = coordinates(dtype)
    function, ours = wl.vectorize(spiral), [wl.to_device(x), wl.to_device(y)]
    theirs = [cuda.to_device(array.ravel()) for array in (x, y, x)]
    launches = numba_spirals(dtype, theirs)
    launches[0]()
    for result in (np.asarray(function(*ours)), theirs[2].copy_to_host().reshape(x.shape)):
        np.testing.assert_allclose(result, spiral(x, y), atol=1e-4 if dtype == "float32" else 1e-12)
    for calls, name in [(100, "100 queued"), (1, "one call")]:
        best = min(seconds(launch, calls) for launch in launches)
        show(f"The spiral, {dtype}, {name}; the best of 9 Numba kernels", seconds(lambda: function(*ours), calls), best)
    times = [seconds(functools.partial(each, *ours), 100) for each in (function, wl.vectorize(lambda a, b: a + b))]
    show(f"The spiral, {dtype}; x + y, which only moves the bytes", *times)


def small_calls() -> None:
    import numba
    from numba import cuda

    def plus(a: float, b: float) -> float:
        return a + b

    def add_into(a: Floats, b: Floats, out: Floats) -> None:
        i = cuda.grid(1)
        if i < out.size:
            out[i] = a[i] + b[i]

    values = np.arange(1024, dtype="float32")
    add, ours, theirs = wl.vectorize(lambda a, b: a + b), wl.to_device(values), cuda.to_device(values)
    ufunc = numba.vectorize(["float32(float32, float32)"], target="cuda")(plus)
    kernel, out = cuda.jit(add_into)[4, 256], cuda.device_array_like(values)
    our_time = seconds(lambda: add(ours, ours), 1000)
    show("A call on 1024 elements; Numba's vectorize", our_time, seconds(lambda: ufunc(theirs, theirs), 100))
    show(
        "A call on 1024 elements; a Numba kernel, which allocates nothing",
        our_time,
        seconds(lambda: kernel(theirs, theirs, out), 1000),
    )


def first_result() -> None:
    def fresh_process(code: str, variables: dict[str, str]) -> list[float]:
        printed = subprocess.check_output([sys.executable, "-Wignore", "-c", code], env={**os.environ, **variables})
        return [float(word) for word in printed.split()]

    programs = [FIRST_RESULT.format(library="warpline"), FIRST_RESULT.format(library="numba"), DRIVER_ALONE]
    for cache, variables in [("no driver cache", {"CUDA_CACHE_DISABLE": "1"}), ("run before", {})]:
        rounds = [[fresh_process(code, variables) for code in programs] for _ in range(5)]
        for start, (ours, numba, driver) in zip(["its import", "NumPy's import"], np.median(rounds, 0).T, strict=True):
            show(f"From {start} to a result, {cache}; Numba", ours, numba)
            show("The same; only starting the driver", ours, driver)


def sorting() -> None:
    import cupy

    keys = np.random.default_rng(0).integers(0, 2**32, 2**26, dtype="uint32")
    for values in (keys, keys.view("int32"), (keys / 2**32).astype("float32")):
        ours, theirs = wl.to_device(values), cupy.asarray(values)
        for name in ("sort", "argsort"):
            our_sort, their_sort = getattr(wl, name), getattr(cupy, name)
            assert bool((cupy.from_dlpack(our_sort(ours)) == their_sort(theirs)).all())
            times = [seconds(functools.partial(our_sort, ours)), seconds(functools.partial(their_sort, theirs))]
            show(f"{name} of 2^26 {values.dtype}; CuPy", *times)


PARTS: dict[str, Callable[[], None]] = {
    "first": first_result,
    "cpu": on_the_cpu,
    "float32": lambda: spiral_on_the_gpu("float32"),
    "float64": lambda: spiral_on_the_gpu("float64"),
    "small": small_calls,
    "sort": sorting,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} [default: all]")
    parts = parser.parse_args().parts or list(PARTS)
    print(f"{'work; peer':66}{'ours, us':>12}{'peer, us':>12}{'ratio':>9}", flush=True)
    for name in parts:
        try:
            PARTS[name]()
        except (ImportError, wl.NoGpuError, subprocess.CalledProcessError) as error:
            print(f"{name} was skipped: {str(error).splitlines()[-1][-200:]}")
    print(f"{wl.backend()}; NumPy {np.__version__}")


if __name__ == "__main__":
    main()
