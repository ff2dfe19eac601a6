"""NVIDIA's assembler accepts the PTX of every operation and layout for a Xavier. This needs no GPU."""

import os
import subprocess

import numpy as np
import pytest
from cases import TYPES, calling, exact_operations, random_view

import warpline as wl
from warpline import _native


@pytest.fixture
def assemble(tmp_path):
    ptxas = os.environ.get("WARPLINE_TEST_PTXAS") or pytest.skip("WARPLINE_TEST_PTXAS names no ptxas")

    def run(calls):
        """Assembles the kernel of each function and its arguments. Kernels with equal declarations share a module."""
        modules = {}
        for number, (function, arguments) in enumerate(calls):
            vectorized = wl.vectorize(function)
            head, entry, body = _native.ptx({}, vectorized._specialise, tuple(arguments)).partition(".visible .entry ")
            modules[head] = modules.get(head, head) + f"{entry}k{number}_{body}"
        assert modules
        for text in modules.values():
            (tmp_path / "k.ptx").write_text(text)
            command = [ptxas, "-O1", "-arch", "sm_72", "--warn-on-spills", "-Werror", "-o", "k.cubin", "k.ptx"]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr

    return run


def test_operations(assemble):
    assemble((calling(ufunc, ufunc.nin), operands) for ufunc, operands in exact_operations())


def test_casts(assemble):
    assemble((calling(np.dtype(to).type, 1), [np.zeros((2, 3), source).T]) for source in TYPES for to in TYPES)


def test_layouts(assemble):
    random = np.random.RandomState(1)
    shapes = [(), (100,), (3, 64), (2, 3, 40), (5, 2)]
    views = ([random_view(random, shape, dtype)[0], np.ones(shape, dtype), 1] for dtype in TYPES for shape in shapes)
    assemble((lambda a, b, c: np.where(c > 0, a, b), arguments) for arguments in views)


def test_loops_failures_and_functions(assemble):
    def mixed(x, n):
        total = 0.0
        for k in range(n):
            assert k != 7
            while total > 1:
                total = np.sin(total) + np.arctan2(x, total) / 9
            total += n**k
        return total

    assemble((mixed, [np.zeros(9, dtype), np.zeros(9, "int16")]) for dtype in ["float32", "float64"])
