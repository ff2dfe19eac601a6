"""Which processor a call runs on, with and without a GPU, and from threads and forked processes."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import IS_WINDOWS, needs_unix, python

import warpline as wl

NO_GPU = {**os.environ, "CUDA_VISIBLE_DEVICES": "-1", "WARPLINE_BACKEND": ""}
DOUBLE = "print(wl.vectorize(lambda x: 2 * x)([1, 2]), wl.vectorize(lambda x: -x)(1), wl.backend().name)"


def test_with_no_gpu_it_runs_on_the_cpu_and_says_so_once():
    done = python(DOUBLE, env=NO_GPU)
    assert done.stdout == "[2 4] -1 cpu\n"
    assert done.stderr.count("NoGpuWarning: warpline runs on the CPU, because") == 1


def test_choosing_the_cpu_is_quiet():
    done = python(DOUBLE, env={**NO_GPU, "WARPLINE_BACKEND": "cpu"})
    assert (done.stdout, done.stderr) == ("[2 4] -1 cpu\n", "")


@pytest.mark.parametrize("code, variable", [("wl.vectorize(lambda x: x, target='cuda')(1)", ""), (DOUBLE, "cuda")])
def test_asking_for_a_missing_gpu_gives_the_doctors_diagnosis(code, variable):
    done = python(code, env={**NO_GPU, "WARPLINE_BACKEND": variable})
    assert done.returncode == 1 and "NoGpuError: no GPU can be used" in done.stderr and "\nfix: " in done.stderr


def test_a_gpu_is_the_default(gpu):
    done = python(DOUBLE, env={**os.environ, "WARPLINE_BACKEND": ""})
    assert (done.stdout, done.stderr) == ("[2 4] -1 cuda\n", "")
    with pytest.raises(wl.NoGpuError, match="there is no GPU 99"):
        wl.to_device([1], "cuda:99")


def test_importing_needs_only_numpy_and_starts_nothing():
    on_windows = "bool(ctypes.windll.kernel32.GetModuleHandleW('nvcuda.dll'))"
    has_driver = on_windows if IS_WINDOWS else "'libcuda' in open('/proc/self/maps').read()"
    done = python(f"""
        import ctypes, sys
        print(sorted({{"numba", "torch", "cupy", "cv2"}} & set(sys.modules)), {has_driver})
    """)
    assert done.stdout == "[] False\n", done.stderr


def test_threads_share_a_function(target):
    function = wl.vectorize(lambda x, k: x * k + 1, target=target)
    values = np.arange(200_000)

    def work(k):
        return np.array_equal(function(wl.to_device(values, target), k), values * k + 1)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(24)))


@pytest.mark.filterwarnings("ignore::warpline.NoGpuWarning")
@needs_unix
def test_a_forked_child_goes_on_working(target):
    done = python(f"""
        import os, sys
        values = np.arange(1_000_000)
        kept = wl.vectorize(lambda x: x + 1)(wl.to_device(values, {target!r}))
        wl.vectorize(lambda x: x + 1, target="cpu")(values)
        if os.fork() == 0:
            del kept
            print(wl.vectorize(lambda x: x + 2)(values)[-1], wl.backend().name)
            sys.exit()
        print(os.wait()[1], int(kept[-1]))
    """)
    # A child can still start CUDA if its parent has not.
    child = "cpu" if target == "cuda" else wl.backend().name
    assert done.stdout == f"1000001 {child}\n0 1000000\n", done.stderr
    assert target == "cpu" or "set_start_method" in done.stderr


def test_running_out_of_memory_is_an_error_that_passes(target):
    with pytest.raises(MemoryError):
        wl.empty(2**55, "uint8", target)
    with pytest.raises(ValueError, match="larger than any memory"):
        wl.empty((2**40, 2**40), "uint8", target)
    assert float(wl.zeros(1, "float32", target) + 1) == 1
