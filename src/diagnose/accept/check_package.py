"""Checks the installed package against NumPy, for `warpline accept`. The arguments are a target and a timeout.

It prints one line of findings. Its status is 0 if all are right, and 77 if there is no package.
"""

import importlib.util
import signal
import sys
from typing import Any

if importlib.util.find_spec("warpline") is None:
    sys.exit(77)

import numpy as np
import warpline as wl


def samples() -> "list[Any]":
    """Returns long rows of each kind of key, and short rows, which have a kernel of their own."""
    values = np.random.default_rng(1).integers(-(2**20), 2**20, 100_003)
    floats = np.where(values % 97 == 0, np.nan, values / 7)
    rows = [values.astype(kind) for kind in ("uint8", "int16", "int32")]
    return [*rows, values << 20, floats, floats.astype("float32"), values[:6000].reshape(200, 30)]


def sorts(target: str) -> None:
    for array in samples():
        np.testing.assert_array_equal(wl.sort(array, target=target), np.sort(array))
        np.testing.assert_array_equal(wl.argsort(array, target=target), np.argsort(array, kind="stable"))


def scans(target: str) -> None:
    for array in map(np.nan_to_num, samples()):
        exact = array.astype("float64") if array.dtype.kind == "f" else array
        tolerance = 1e-6 * np.abs(exact).sum() if array.dtype == "float32" else 1e-2
        for name, atol in (("sum", tolerance), ("cumsum", tolerance), ("min", 0), ("max", 0)):
            found, expected = getattr(wl, name)(array, axis=0, target=target), getattr(np, name)(exact, axis=0)
            np.testing.assert_allclose(found, expected, rtol=0, atol=atol, err_msg=name)
        np.testing.assert_array_equal(wl.histogram(exact, 50, target=target)[0], np.histogram(exact, 50)[0])


def dewarp(target: str) -> None:
    y, x = np.mgrid[:600, :600]
    image = 127 + 120 * np.sin(np.dstack([x / 9, y / 7, (x + y) / 11]))
    for kind in ("uint8", "float32"):
        for view in ({"fov": 60, "size": (320, 180)}, {"fov": 120, "size": (96, 54)}):
            keys: Any = {"lens": "equidistant,fov=190", "yaw": 20, **view}
            found, expected = (np.asarray(wl.dewarp(image.astype(kind), target=at, **keys)) for at in (target, "cpu"))
            np.testing.assert_allclose(found.astype(float), expected, rtol=0, atol=3)


def vectorize(target: str) -> None:
    def spiral(x: float, y: float) -> float:
        total = 0.0
        for k in range(1, 5):
            total += np.sin(k * np.arctan2(y, x)) / k
        return total

    x, y = np.linspace(-1, 1, 640), np.linspace(-1, 1, 360)[:, None]
    np.testing.assert_allclose(np.asarray(wl.vectorize(target=target)(spiral)(x, y)), spiral(x, y), rtol=0, atol=1e-5)


def main() -> int:
    target, seconds = sys.argv[1:]
    # This ends a script that hangs, which would outlive the step that started it.
    signal.alarm(int(seconds))
    findings = []
    for check in (sorts, scans, dewarp, vectorize):
        try:
            check(target)
            findings.append(f"{check.__name__}: right")
        except Exception as error:
            findings.append(f"{check.__name__} FAILED: {' '.join(str(error).split())[:200]}")
    print(f"package {wl.__version__} with NumPy {np.__version__}; {'; '.join(findings)}")
    return int(any("FAILED" in finding for finding in findings))


sys.exit(main())
