"""Types, edge values, operations and layouts that several test files go through."""

import itertools
import subprocess
import sys
import textwrap

import numpy as np
import pytest

IS_WINDOWS = sys.platform == "win32"
DRIVER = "nvcuda.dll" if IS_WINDOWS else "libcuda.so.1"
needs_unix = pytest.mark.skipif(IS_WINDOWS, reason="Windows has neither fork nor SIGPIPE")

TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64".split()

EXACT_UNARY = "negative absolute invert sqrt floor ceil rint trunc".split()
EXACT_BINARY = """add subtract multiply true_divide floor_divide remainder fmod minimum maximum copysign less less_equal
    equal not_equal bitwise_and bitwise_or bitwise_xor left_shift right_shift""".split()


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        info = np.finfo(dtype)
        sizes = [0, info.tiny / 4, 0.1, 0.5, 1, 1.5, 2.5, 3, 7, 255.9, 1e9, info.max, np.inf]
        return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)
    info = np.iinfo(dtype)
    values = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 100, info.max // 2, info.max - 1, info.max]
    return np.array([*values, *(max(info.min, -value) for value in values), info.min], dtype)


def exact_operations():
    """Yields each NumPy function that has one right answer, with all pairs of edge values of each type it takes."""
    for name, dtype in itertools.product(EXACT_UNARY + EXACT_BINARY, TYPES):
        ufunc, values = getattr(np, name), edge_values(dtype)
        if any(
            loop.startswith(values.dtype.char * ufunc.nin) and loop[-1] in "?" + values.dtype.char
            for loop in ufunc.types
        ):
            yield ufunc, [values] if ufunc.nin == 1 else [values[:, None], values]


def calling(function, arity):
    return (lambda a: function(a)) if arity == 1 else (lambda a, b: function(a, b))


def random_view(random, shape, dtype, make=np.asarray):
    """Returns one random view of random elements twice: from NumPy, and from the array that `make` gives."""
    order, steps = random.permutation(len(shape)), random.choice([1, 1, 1, 2, -1, -3], len(shape))
    margins = random.randint(0, 3, len(shape))
    full = [shape[axis] * abs(steps[axis]) + margins[axis] for axis in range(len(shape))]
    base = np.array(random.randint(0, 100, [full[axis] for axis in order])).astype(dtype)
    crop = tuple(slice(int(margin), None) for margin in margins) + (...,)
    stride = tuple(slice(None, None, int(step)) for step in steps) + (...,)
    back = [int(axis) for axis in np.argsort(order)]
    return [array.transpose(back)[crop][stride] for array in (base.copy(), make(base))]


def python(code, **options):
    """Runs code in a new interpreter, from standard input, and returns the finished process."""
    text = "import numpy as np, warpline as wl\n" + textwrap.dedent(code)
    return subprocess.run([sys.executable, "-"], input=text, capture_output=True, text=True, timeout=120, **options)
