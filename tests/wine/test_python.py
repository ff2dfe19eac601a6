# mypy: allow-untyped-decorators
"""The wheel, in Windows' Python."""

import os

import pytest

from .rig import PYTHON, REPO, Windows, on_z


def run_python(windows: Windows, folder: str, *arguments: str) -> str:
    windows.variables.update(PYTHONPATH=on_z(os.environ["WARPLINE_TEST_SITE"]), PYTHONDONTWRITEBYTECODE="1")
    windows.variables["WINEPATH"] = ";".join([on_z(f"{folder}/Library/bin"), windows.variables.get("WINEPATH", "")])
    return windows.run(*arguments, program=f"{folder}/python.exe", timeout=3600)


# The older Python has NumPy 1, whose default integer has 32 bits on Windows.
@pytest.mark.parametrize("folder", [PYTHON, os.environ["WARPLINE_TEST_OLD_PYTHON"]], ids=["new", "old"])
def test_the_package_passes_its_own_tests(windows: Windows, folder: str) -> None:
    windows.install_ffmpeg()
    run_python(windows, folder, "-m", "pytest", "-q", "-p", "no:cacheprovider", on_z(REPO / "python/tests"))


def test_arrays_and_frames_use_the_driver(windows: Windows) -> None:
    windows.install_driver()
    windows.make_clip("a.mp4")
    code = r"""
import numpy as np, warpline as wl
assert wl.backend().name == "cuda"
values = np.random.default_rng(1).integers(-999, 999, 5000).astype("l")
on_gpu = wl.to_device(values)
assert on_gpu.device == "cuda:0" and int(wl.sum(on_gpu)) == values.sum()
assert np.array_equal(wl.cumsum(on_gpu), values.cumsum()) and np.array_equal(wl.sort(on_gpu), np.sort(values))
image, keys = np.arange(64 * 64, dtype="f").reshape(64, 64), dict(lens="equidistant,fov=180", yaw=20, size=(32, 32))
assert np.allclose(wl.dewarp(image, target="cuda", **keys), wl.dewarp(image, target="cpu", **keys), atol=2)
frames = list(wl.open(r"D:\a.mp4,decoder=nvdec", lens=keys["lens"], views={"a": dict(fov=60, size=(16, 16))}))
assert len(frames) == 10 and np.allclose(frames[-1]["a"], (40, 200, 60), atol=6)
"""
    run_python(windows, PYTHON, "-c", code)
