"""A device array behaves as a NumPy array does, and stays on its device."""

import gc
import operator
import pickle

import numpy as np
import pytest
from cases import TYPES

import warpline as wl

VALUES = np.arange(60, dtype="int32").reshape(3, 4, 5)


def assert_same(ours, expected, target):
    assert isinstance(ours, wl.DeviceArray) and ours.device.startswith(target)
    assert (ours.shape, ours.dtype, ours.size, ours.nbytes) == (
        expected.shape,
        expected.dtype,
        expected.size,
        expected.nbytes,
    )
    np.testing.assert_array_equal(np.asarray(ours), expected)


@pytest.mark.parametrize("dtype", TYPES)
def test_a_round_trip_is_a_copy(target, dtype):
    source = VALUES.astype(dtype)
    array = wl.to_device(source, target)
    source[...] = array.copy_to_host()[...] = 0
    assert_same(array, VALUES.astype(dtype), target)
    assert_same(wl.zeros((2, 0), dtype, target), np.zeros((2, 0), dtype), target)


def test_random_indices_give_numpys_views(target):
    random, array = np.random.RandomState(3), wl.to_device(VALUES, target)

    def bound():
        return None if random.rand() < 0.3 else int(random.randint(-7, 7))

    def item():
        step = int(random.choice([-3, -1, 1, 2]))
        return [None, ..., int(random.randint(-5, 5)), slice(bound(), bound(), step), slice(None, None, step)][
            random.randint(5)
        ]

    for _ in range(300):
        key = tuple(item() for _ in range(random.randint(5)))
        try:
            expected = np.asarray(VALUES[key])
        except IndexError:
            with pytest.raises(IndexError):
                array[key]
        else:
            assert_same(array[key], expected, target)


def test_reshaping_converting_and_assigning(target):
    array, expected = wl.to_device(VALUES, target), VALUES.copy()
    for change in [
        lambda a: a.T,
        lambda a: a.transpose(2, 0, 1).reshape(-1, 6),
        lambda a: a[1].ravel().astype("float32"),
    ]:
        assert_same(change(array), change(VALUES), target)
    for each in (array, expected):
        each[0, ::2] = 7
        each[1:] = each[:-1]
        each[2] += [1, 2, 3, 4, 5]
    assert_same(array, expected, target)
    assert (len(array), int(array[2, 3, 4]), [row.shape for row in array]) == (3, expected[2, 3, 4], [(4, 5)] * 3)
    with pytest.raises(ValueError, match="cannot reshape"):
        array.reshape(7, -1)
    with pytest.raises(IndexError, match="np.where"):
        array[array > 1]
    with pytest.raises(ValueError, match="not one number"):
        bool(array)
    with pytest.raises(ValueError, match="within its array"):
        array._view(4, [60], None)


@pytest.mark.parametrize(
    "name", "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le gt ge eq ne".split()
)
def test_operators(target, name):
    function, values = getattr(operator, name), np.array([1, 2, 4, 8], "int32")
    array = wl.to_device(values, target)
    assert_same(function(array, 2), function(values, 2), target)
    assert_same(function(2, array), function(2, values), target)
    assert_same(function(values[::-1], array), function(values[::-1], values), target)


def test_numpys_functions_take_one(target):
    array = wl.to_device(VALUES, target)
    assert_same(np.sqrt(abs(-array)), np.sqrt(VALUES), target)
    assert (np.sum(array), np.max(array), np.mean(array)) == (1770, 59, 29.5)
    assert "[ 0,  1,  2,  3,  4]" in repr(array) and array.device in repr(array)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(array)), VALUES)


def test_those_that_we_have_stay_on_the_device(target):
    # NumPy 1 on Windows would sum 32-bit integers in 32 bits.
    values = VALUES.astype("int64")
    array = wl.to_device(values, target)
    calls = [lambda a: np.where(a > 9, a, -a), lambda a: np.clip(a, 3, 9), lambda a: np.sum(a, axis=1)]
    calls += [lambda a: np.sort(-a, 0), lambda a: a.cumsum(), lambda a: a.max(2), lambda a: a.T.flatten()]
    for call in calls:
        assert_same(call(array), call(values), target)
    assert np.sum(VALUES, where=array > 57) == np.add.reduce(VALUES, None, where=array > 57) == 117
    assert np.concatenate([array, array]).shape == (6, 4, 5) and np.where(array == 7)[2].tolist() == [2]
    with pytest.raises(TypeError):
        np.copyto(array, 0)


def test_one_element_is_a_number_and_a_host_array_is_a_snapshot(target):
    array = wl.to_device(np.array([2.26, 0.5, 1]), target)
    before = np.asarray(array)
    assert (f"{array[0]:.1f}", round(array[0]), float(array[array.argsort()[0]])) == ("2.3", 2, 0.5)
    array[:] = np.ones((1, 3))
    assert (before.tolist(), array.reshape(np.array([3, 1])).tolist()) == ([2.26, 0.5, 1], [[1]] * 3)


def test_any_nonzero_byte_is_true_in_a_reduction(target):
    mask = np.array([255, 0, 2, 1], np.uint8).view(bool)
    assert wl.cumsum(mask, target=target).tolist() == [1, 1, 2, 3]
    assert wl.argsort(mask, target=target).tolist() == [1, 0, 2, 3]
    assert wl.histogram(mask, 2, (0, 1), target=target)[0].tolist() == [1, 3]


@pytest.mark.skipif(not hasattr(np, "from_dlpack"), reason="this NumPy has no DLPack")
@pytest.mark.parametrize("dtype", TYPES[1:])
def test_numpy_shares_one_on_the_cpu_by_dlpack(dtype):
    array = wl.to_device(VALUES.astype(dtype), "cpu")
    shared, reversed_copy = np.from_dlpack(array[1:, ::2]), np.from_dlpack(array[::-1])
    array[2, 2, 0] = 99
    array.__dlpack__()
    del array
    gc.collect()
    expected = VALUES[1:, ::2].copy()
    expected[1, 1, 0] = 99
    assert shared.dtype == dtype and shared.tolist() == expected.tolist()
    assert reversed_copy.tolist() == VALUES[::-1].tolist()
    assert np.from_dlpack(wl.to_device(np.ones((0, 3), dtype), "cpu")).shape == (0, 3)


@pytest.mark.parametrize("index", [0, -1, None])
def test_a_foreign_array_on_the_cpu_may_give_any_device_index(index):
    class Foreign:
        def __dlpack_device__(self):
            return 1, index

        def __array__(self, *_, **__):
            return VALUES

    assert np.asarray(wl.to_device(Foreign(), "cpu")).tolist() == VALUES.tolist()


def test_memory_is_reused_and_given_back(gpu):
    def address(array):
        return array.__cuda_array_interface__["data"][0]

    assert len({address(wl.empty(123_456 + extra, "uint8")) for extra in range(9)}) == 1
    # Together these are far larger than any GPU.
    for size in range(1, 2000):
        wl.empty(size << 18, "uint8")
    wl.release_memory()
