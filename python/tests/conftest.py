"""The fixtures that all tests share. WARPLINE_TEST_REQUIRE=real-gpu turns a missing GPU from a skip into a failure."""

import os
import signal

import pytest

import warpline as wl

# A shell starts a background job with Ctrl-C ignored, and the tests of Ctrl-C need it here and in their children.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def gpu():
    try:
        return wl.backend("cuda")
    except wl.NoGpuError as error:
        if "real-gpu" in os.environ.get("WARPLINE_TEST_REQUIRE", "").split(","):
            raise
        pytest.skip(str(error).splitlines()[0])


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def target(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param
