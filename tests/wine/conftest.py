# mypy: allow-untyped-decorators
"""The fixtures that the tests share."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("wine.rig")
from .rig import Windows  # noqa: E402


@pytest.fixture
def windows(tmp_path: Path) -> Iterator[Windows]:
    with contextlib.ExitStack() as cleanup:
        yield Windows(tmp_path, cleanup)


@pytest.fixture(params=["cpu", "cuda"])
def backend(request: pytest.FixtureRequest, windows: Windows) -> str:
    """Gives the machine either ffmpeg or a GPU, and returns the backend that warpline must then choose by itself."""
    if request.param == "cuda":
        windows.install_driver()
    else:
        windows.install_ffmpeg()
    return str(request.param)
