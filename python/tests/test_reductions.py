"""Checks sum, min, max, cumsum, sort, argsort and histogram against NumPy, on seeded arrays."""

import math
import warnings
from fractions import Fraction

import numpy as np
import pytest

import warpline as wl

TYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64"]
SPECIAL = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1e-40, -1e-40]
SHAPES = [(), (0,), (1,), (77,), (3, 0), (0, 4), (5, 33), (130, 3), (2, 3, 4, 5)]
# Each takes another route through the kernels, or through the CPU's tasks.
LARGE_SHAPES = [(300_007,), (3, 70_001), (70_001, 3), (400, 500), (20, 4097, 2)]


def random(rng, dtype, shape, special=False):
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if not dtype.startswith("float"):
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = np.asarray(rng.standard_normal(shape) * 100)
    if special:
        values = np.where(rng.random(shape) < 0.3, rng.choice(SPECIAL, shape), values)
    return values.astype(dtype)


def assert_same(found, expected):
    assert type(found) is type(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(found, expected)


def numpy_result(name, array, *arguments, **options):
    """Calls NumPy, but sums integers in 64 bits, which NumPy 1 on Windows does not."""
    kind = np.asarray(array).dtype.kind
    if "sum" in name and kind != "f":
        options = {"dtype": "uint64" if kind == "u" else "int64", **options}
    return getattr(np, name)(array, *arguments, **options)


def exact_sums(name, array, **options):
    """Sums with more precision than float64, in fractions where a long double has no more, as on Windows."""
    if np.finfo(np.longdouble).eps < np.finfo(array.dtype).eps:
        return getattr(np, name)(array.astype(np.longdouble), **options)
    return np.asarray(getattr(np, name)(np.vectorize(Fraction, otypes=[object])(array), **options)).astype(float)


def check_sums(name, array, target, **options):
    found, expected = getattr(wl, name)(array, target=target, **options), numpy_result(name, array, **options)
    if array.dtype.kind != "f":
        return assert_same(found, expected)
    assert (type(found), found.dtype, found.shape) == (type(expected), expected.dtype, expected.shape)
    exact = exact_sums(name, array, **options)
    bound = np.finfo(array.dtype).eps * getattr(np, name)(np.abs(array), **options)
    assert np.all(np.abs(found - exact) <= bound)
    return None


def check_everything(array, axis, target):
    check_sums("sum", array, target, axis=axis)
    check_sums("cumsum", array, target, axis=axis)
    for name in "min", "max":
        if (array.size if axis is None else array.shape[axis]) == 0:
            with pytest.raises(ValueError, match="zero-size"):
                getattr(wl, name)(array, axis, target=target)
        else:
            assert_same(getattr(wl, name)(array, axis, target=target), getattr(np, name)(array, axis))
    check_sorts(array, axis, target)


def check_sorts(array, axis, target):
    found, expected = wl.sort(array, axis, target=target), np.sort(array, axis, kind="stable")
    assert_same(found, expected)
    assert found.flags.c_contiguous
    assert found.tobytes() == expected.tobytes()
    assert_same(wl.argsort(array, axis, target=target), np.argsort(array, axis, kind="stable"))


@pytest.mark.parametrize("dtype", TYPES)
def test_every_axis_matches_numpy(dtype, target):
    rng = np.random.default_rng(1)
    for shape in SHAPES:
        array = random(rng, dtype, shape)
        for axis in [None, *range(-1, len(shape) - 1)]:
            check_everything(array, axis, target)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64", "float32", "float64"])
def test_large_arrays_match_numpy(dtype, target):
    rng = np.random.default_rng(2)
    for shape in LARGE_SHAPES:
        array = random(rng, dtype, shape)
        for axis in range(min(len(shape), 2)):
            check_everything(array, axis, target)


def test_strided_arrays_match_numpy(target):
    array = random(np.random.default_rng(3), "int32", (6, 7, 8))
    for view in array.T, array.transpose(1, 2, 0), array[::-1, ::2, 1:], np.broadcast_to(array[0, 0], (3, 2, 8)):
        for axis in None, 0, 1, 2:
            check_everything(view, axis, target)
        for axis in None, 1, (), (0, 2), (-1, 1), (2, 0, 1):
            for keepdims in False, True:
                check_sums("sum", view, target, axis=axis, keepdims=keepdims)
                assert_same(wl.max(view, axis, keepdims=keepdims, target=target), view.max(axis, keepdims=keepdims))


def test_anything_array_like_is_taken(target):
    unaligned = np.frombuffer(b"\0" + np.arange(5.0).tobytes(), "float64", offset=1)
    for value in [3, 1, 2], range(5), 7, 2.5, np.float32(3), np.array([2, 1], ">i4"), unaligned, [[True], [True]]:
        assert_same(wl.sum(value, target=target), numpy_result("sum", value))
        assert wl.sort(value, None, target=target).tolist() == np.sort(value, None).tolist()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [6, 1000, 20_000])
def test_nan_infinities_and_zeros(dtype, length, target):
    array = random(np.random.default_rng(4), dtype, (8, length), special=True)
    check_sorts(array, -1, target)
    for axis in None, 0, 1:
        assert_same(wl.min(array, axis, target=target), array.min(axis))
        assert_same(wl.max(array, axis, target=target), array.max(axis))
    ones = np.ones(length, dtype)
    ones[1] = np.inf
    assert wl.sum(ones, target=target) == np.inf
    ones[-2] = -np.inf
    with np.errstate(invalid="ignore"):
        assert_same(wl.cumsum(ones, target=target), np.cumsum(ones))
    assert np.isnan(wl.sum(ones, target=target))


def test_sorts_of_few_distinct_keys(target):
    rng = np.random.default_rng(5)
    for keys in [7], [0, 1], [-1, 0, 1], [5, 5 + 2**16, 5 + 2**40], range(1000):
        check_sorts(rng.choice(keys, 20_000).astype(np.int64), -1, target)


def test_float_sums_are_rounded_once(target):
    rng = np.random.default_rng(6)
    values = rng.standard_normal(200_000) * 10.0 ** rng.integers(-6, 6, 200_000)
    assert wl.sum(values, target=target) == math.fsum(values)
    assert wl.sum(values.astype("float32"), target=target) == np.float32(math.fsum(values.astype("float32")))
    assert wl.cumsum(np.full(200_000, 0.1, "float32"), target=target)[-1] == np.float32(20_000)


def test_dtype_chooses_the_type_of_sums(target):
    array = np.arange(100, dtype=np.int16) * 3
    for dtype in "int8", "uint16", "float32", "bool":
        assert_same(wl.sum(array, dtype=dtype, target=target), np.sum(array, dtype=dtype))
        assert_same(wl.cumsum(array, dtype=dtype, target=target), np.cumsum(array, dtype=dtype))


def check_histogram(array, target, *arguments):
    with warnings.catch_warnings():
        # NumPy warns that it counts bool as uint8.
        warnings.simplefilter("ignore", RuntimeWarning)
        # NumPy 2.2 on Windows overflows on a wide range of int32.
    expected = np.histogram(array.astype("int64") if array.dtype == "int32" else array, *arguments)
    for found, wanted in zip(wl.histogram(array, *arguments, target=target), expected):
        assert_same(found, wanted)


@pytest.mark.parametrize("dtype", TYPES)
def test_histograms_match_numpy(dtype, target):
    rng = np.random.default_rng(7)
    for shape in (0,), (1,), (30, 40), (70_000,):
        array = random(rng, dtype, shape)
        if array.size != 1 or array.itemsize < 8:
            check_histogram(array.T, target)
        check_histogram(array, target, 256, (0, 256))
        check_histogram(array, target, 10_000, (-90.5, 100.25))
        check_histogram(array, target, [-np.inf, -3, 0, 0, 1, 17.5, 100, 100])
        check_histogram(array, target, np.sort(random(rng, dtype, (50,))))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elements_beside_an_edge_fall_as_in_numpy(dtype, target):
    for bins, limits in (10, (0, 1)), (7, (-0.3, 0.4)), (999, (1e-3, 77.7)):
        edges = np.histogram_bin_edges(np.zeros(0, dtype), bins, limits)
        array = np.concatenate([edges, np.nextafter(edges, edges - 1), np.nextafter(edges, edges + 1), SPECIAL])
        check_histogram(array.astype(dtype), target, bins, limits)
        check_histogram(array.astype(dtype), target, np.linspace(*limits, bins + 1))


def test_other_kinds_of_bins(target):
    check_histogram(2**62 + np.arange(10), target, 2**62 + np.array([1, 2, 5, 8]))
    check_histogram(np.arange(100.0) ** 2, target, "auto")
    check_histogram(np.arange(5), target, [3])


def test_device_arrays_stay_on_their_device(target):
    array = random(np.random.default_rng(8), "int32", (40, 30))
    on_device = wl.to_device(array, target)
    calls = [("sum", 0), ("min", 1), ("max", 0), ("cumsum", None), ("cumsum", 0), ("sort", 0), ("argsort", -1)]
    for view in lambda a: a, lambda a: a.T, lambda a: a[::-2, 3:]:
        for name, axis in calls:
            options = {"kind": "stable"} if "sort" in name else {}
            found = getattr(wl, name)(view(on_device), axis, target=target, **options)
            assert isinstance(found, wl.DeviceArray)
            assert found.device == on_device.device
            assert_same(np.asarray(found), numpy_result(name, view(array), axis, **options))
    assert_same(wl.sum(on_device, target=target), numpy_result("sum", array))
    assert wl.min(on_device, keepdims=True, target=target).device == on_device.device
    counts, edges = wl.histogram(on_device, 5, target=target)
    assert (counts.device, edges.device) == (on_device.device, on_device.device)
    assert_same(np.asarray(counts), np.histogram(array.astype("int64"), 5)[0])
    assert_same(np.asarray(wl.histogram(on_device, edges, target=target)[0]), np.asarray(counts))
    assert_same(np.asarray(on_device), array)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: wl.sum([1], axis=1, target="cpu"), IndexError, "out of bounds"),
        (lambda: wl.sum([[1]], axis=(0, -2), target="cpu"), ValueError, "twice"),
        (lambda: wl.sort(3, target="cpu"), IndexError, "out of bounds"),
        (lambda: wl.sort([1], kind="bubble", target="cpu"), ValueError, "no kind of sort"),
        (lambda: wl.sort([1j], target="cpu"), TypeError, "complex"),
        (lambda: wl.sort([1], target="abacus"), ValueError, "no target"),
        (lambda: wl.sum(np.ma.array([1]), target="cpu"), TypeError, "mask"),
        (lambda: wl.histogram([np.nan], target="cpu"), ValueError, "not finite"),
        (lambda: wl.histogram([1], [2, 1], target="cpu"), ValueError, "increase"),
        (lambda: wl.histogram([1], 0, target="cpu"), ValueError, "positive"),
        (lambda: wl.histogram(wl.to_device([1], "cpu"), "auto", target="cpu"), TypeError, "on the host"),
    ],
)
def test_wrong_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
