"""Each operation and cast of the backends, for each type, against NumPy at the edges of the type."""

import numpy as np
import pytest
from cases import TYPES, calling, edge_values, exact_operations

import warpline as wl


def assert_same(got, expected, what):
    assert got.dtype == expected.dtype, what
    np.testing.assert_array_equal(got, expected, err_msg=what)


def test_exact_operations_equal_numpys(target):
    count = 0
    for ufunc, operands in exact_operations():
        got = wl.vectorize(calling(ufunc, ufunc.nin), target=target)(*operands)
        with np.errstate(all="ignore"):
            expected = ufunc(*operands)
        assert_same(got, expected, f"{ufunc.__name__} of {operands[0].dtype}")
        if expected.dtype.kind == "f" and ufunc not in (np.minimum, np.maximum):
            known = ~np.isnan(expected)
            assert_same(np.signbit(got[known]), np.signbit(expected[known]), f"the sign of {ufunc.__name__}")
        count += 1
    assert count > 180


@pytest.mark.parametrize("dtype", [name for name in TYPES if "int" in name])
def test_integer_powers_wrap_as_numpys_do(target, dtype):
    values = edge_values(dtype)
    bases, exponents = values[:, None], values[values >= 0]
    assert_same(wl.vectorize(lambda a, b: a**b, target=target)(bases, exponents), bases**exponents, dtype)


@pytest.mark.parametrize("source", TYPES)
def test_casts_equal_numpys_where_those_are_defined(target, source):
    for name in TYPES:
        values = edge_values(source)
        if "float" in source and "int" in name:
            info = np.iinfo(name)
            values = values[(values >= info.min) & (values <= info.max)]
        with np.errstate(over="ignore"):
            expected = values.astype(name)
        assert_same(wl.vectorize(calling(np.dtype(name).type, 1), target=target)(values), expected, f"to {name}")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_float_that_no_integer_holds_saturates_and_nan_is_zero(target, dtype):
    values = np.array([np.nan, np.inf, -np.inf, 1e30], dtype)
    got = wl.vectorize(lambda a: np.int64(a), target=target)(values)
    assert got.tolist() == [0, 2**63 - 1, -(2**63), 2**63 - 1]


def test_any_nonzero_byte_is_true(target):
    flags = np.array([0, 1, 2, 255] * 40, np.uint8).view(bool)
    both = wl.vectorize(lambda a, b: a & b, target=target)
    assert both(flags, True).view(np.uint8).tolist() == [0, 1, 1, 1] * 40
    assert both(flags[1::4], flags[2:3]).view(np.uint8).tolist() == [1] * 40
