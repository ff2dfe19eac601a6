"""Arrays pass to and from PyTorch and CuPy with no copy, in the right order and for as long as they are needed.

Each test of order keeps a stream busy for a while first, so that work which failed to wait would see the old values.
"""

import gc
import threading
import time
import weakref

import numpy as np
import pytest
from cases import TYPES

import warpline as wl

LENGTH = 1 << 20
BUSY_CYCLES = 200_000_000

double = wl.vectorize(lambda x: x + x)


@pytest.fixture
def torch(gpu):
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(gpu):
    return pytest.importorskip("cupy")


class OnlyInterface:
    """Offers an array by `__cuda_array_interface__` alone, as Numba's arrays do."""

    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def address(array):
    return array.__cuda_array_interface__["data"][0]


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_is_shared_both_ways(torch, cupy, dtype):
    values = np.arange(24).reshape(4, 6).astype(dtype)
    ours = wl.to_device(values)[1:, ::2]
    for theirs in [
        torch.from_dlpack(ours),
        torch.as_tensor(ours, device="cuda"),
        cupy.from_dlpack(ours),
        cupy.asarray(ours),
    ]:
        assert theirs.tolist() == values[1:, ::2].tolist()
        for back in [wl.to_device(theirs), wl.to_device(OnlyInterface(theirs))]:
            assert (address(back), back.strides, back.dtype) == (address(ours), ours.strides, dtype)


def test_calls_take_and_fill_their_arrays(torch, cupy):
    result = double(torch.arange(6, device="cuda").reshape(2, 3).T)
    assert isinstance(result, wl.DeviceArray) and np.asarray(result).tolist() == [[0, 6], [2, 8], [4, 10]]
    out = torch.zeros(3, device="cuda")
    assert double(cupy.arange(3, dtype="float32")[::-1], out=out) is out and out.tolist() == [4, 2, 0]
    assert double(torch.zeros((0, 2), device="cuda")).shape == (0, 2)
    assert double(torch.tensor([1, 2])).tolist() == [2, 4]
    assert torch.from_dlpack(result[::-1]).tolist() == [[4, 10], [2, 8], [0, 6]]
    assert torch.from_dlpack(result[:0]).shape == cupy.from_dlpack(result[:0]).shape == (0, 2)
    assert torch.from_dlpack(result.__dlpack__(stream=0)).tolist() == [[0, 6], [2, 8], [4, 10]]
    with pytest.raises(TypeError, match="float16; convert it"):
        double(out.half())
    with pytest.raises(BufferError, match="detach"):
        double(out.requires_grad_())


def test_a_host_address_is_refused(gpu):
    class Wrong:
        values = np.ones(4)
        __cuda_array_interface__ = values.__array_interface__

    with pytest.raises(wl.WarplineError, match="not on a GPU"):
        double(Wrong())


@pytest.mark.parametrize("protocol", ["dlpack", "interface"])
def test_we_wait_for_their_stream(torch, cupy, protocol):
    array, stream = torch.zeros(LENGTH, device="cuda"), torch.cuda.Stream()
    double(array.add_(0))
    with torch.cuda.stream(stream):
        torch.cuda._sleep(BUSY_CYCLES)
        array.add_(1)
        offered = OnlyInterface(array)
        offered.__cuda_array_interface__ = {
            **array.__cuda_array_interface__,
            "version": 3,
            "stream": stream.cuda_stream,
        }
        assert not stream.query()
        assert np.all(np.asarray(double(array if protocol == "dlpack" else offered)) == 2)


@pytest.mark.parametrize("consumer", ["torch.from_dlpack", "torch.as_tensor", "cupy.from_dlpack", "cupy.asarray"])
def test_their_stream_waits_for_us(torch, cupy, consumer):
    library, name = consumer.split(".")
    take = getattr({"torch": torch, "cupy": cupy}[library], name)
    ones, result = wl.to_device(np.ones(LENGTH, "float32")), wl.zeros(LENGTH, "float32")
    with torch.cuda.stream(torch.cuda.Stream()) if library == "torch" else cupy.cuda.Stream(non_blocking=True):
        # The first use of a kernel may wait for the whole GPU, which would hide a missing wait.
        assert float(take(double(ones, out=wl.empty(LENGTH, "float32"))).sum()) == 2 * LENGTH
        with torch.cuda.stream(torch.cuda.default_stream()):
            torch.cuda._sleep(BUSY_CYCLES)
        double(ones, out=result)
        assert not torch.cuda.default_stream().query()
        assert float(take(result).sum()) == 2 * LENGTH


def test_their_array_may_be_overwritten_once_a_call_returns(torch):
    array = torch.ones(LENGTH, device="cuda")
    double(array.add_(0))
    torch.cuda._sleep(BUSY_CYCLES)
    with torch.cuda.stream(torch.cuda.Stream()):
        result = double(array)
        array.add_(5)
    assert np.all(np.asarray(result) == 2)


def test_our_memory_is_not_reused_while_their_stream_reads_it(torch):
    zeros, stream = wl.zeros(LENGTH, "float32"), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        theirs = torch.from_dlpack(double(wl.to_device(np.ones(LENGTH, "float32"))))
        total = theirs.sum()
        torch.cuda._sleep(BUSY_CYCLES)
        total = theirs.sum()
        del theirs
        overwriting = [double(zeros) for _ in range(8)]
        assert float(total) == 2 * LENGTH and len(overwriting) == 8


def test_each_side_keeps_the_others_memory_alive_and_no_longer(torch, cupy):
    held = [torch.from_dlpack(wl.to_device(np.ones(LENGTH))), cupy.asarray(wl.to_device(np.ones(LENGTH)))]
    others = [wl.zeros(LENGTH) for _ in range(4)]
    assert [float(array.sum()) for array in held] == [LENGTH] * 2 and len(others) == 4

    def in_use():
        # `memory_allocated` would count the whole of a larger block that an earlier test left in PyTorch's cache.
        return torch.cuda.memory_stats()["requested_bytes.all.current"]

    before = in_use()
    ours = wl.to_device(torch.ones(LENGTH, device="cuda"))[5:]
    assert in_use() == before + 4 * LENGTH
    del ours
    assert in_use() == before

    offered = OnlyInterface(cupy.ones(4))
    ours, watch = wl.to_device(offered), weakref.ref(offered)
    del offered
    gc.collect()
    assert watch() is not None and np.asarray(ours).tolist() == [1] * 4
    del ours
    assert watch() is None


def test_a_wait_ends_although_another_thread_keeps_the_stream_busy(torch):
    array, is_done = wl.to_device(np.ones(4)), threading.Event()

    def keep_busy():
        deadline, older = time.monotonic() + 20, torch.cuda.Event()
        while not is_done.is_set() and time.monotonic() < deadline:
            torch.cuda._sleep(BUSY_CYCLES // 10)
            newer = torch.cuda.default_stream().record_event()
            older.synchronize()
            older = newer

    assert np.asarray(double(array)).tolist() == [2] * 4
    thread = threading.Thread(target=keep_busy)
    thread.start()
    time.sleep(0.2)
    start = time.monotonic()
    assert np.asarray(double(array)).tolist() == [2] * 4 and time.monotonic() - start < 10
    is_done.set()
    thread.join()


def test_another_context_stays_current(cupy):
    driver = pytest.importorskip("cuda.bindings.driver")
    primary = driver.cuCtxGetCurrent()[1]
    status, context = driver.cuCtxCreate(None, 0, 0)
    try:
        assert wl.vectorize(lambda x: x + 17)([1]).tolist() == [18]
        assert int(status) == 0 and int(driver.cuCtxGetCurrent()[1]) == int(context)
    finally:
        driver.cuCtxDestroy(context)
        driver.cuCtxSetCurrent(primary)


def test_more_than_four_billion_elements(torch):
    if torch.cuda.mem_get_info()[0] < 20 << 30:
        pytest.skip("the GPU has too little memory")
    column, row = np.arange(70_001).astype("uint8")[:, None], (np.arange(65_537) % 7).astype("uint8")
    table = wl.vectorize(lambda a, b: a + b)(wl.to_device(column), row)
    np.testing.assert_array_equal(double(table)[-3:], (column[-3:] + row) * np.uint8(2))
