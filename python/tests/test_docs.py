"""Runs the docs' examples. One that follows a Numba version must give the same `result`."""

import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest
from test_lens import photo

import warpline as wl

REPO = Path(__file__).resolve().parents[2]
PAGES = ["README.md", "python/README.md", "docs/guide/python.md", "docs/reference/python.md"]

pytestmark = pytest.mark.filterwarnings("ignore")


def can_run(block):
    libraries = re.findall(r"^(?:from|import) (numba|torch|cupy)", block, re.MULTILINE)
    return not libraries or (wl.backend().name == "cuda" and all(map(importlib.util.find_spec, libraries)))


def on_host(array):
    return array.copy_to_host() if hasattr(array, "copy_to_host") else array


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a lens and a clip of a checkerboard. The clip is raw, so that no decoder is needed."""
    folder = tmp_path_factory.mktemp("examples")
    frames = b"".join(b"FRAME\n" + photo(number).tobytes() for number in range(8))
    (folder / "clip.y4m").write_bytes(b"YUV4MPEG2 W480 H360 F1:1 Cmono XCOLORRANGE=FULL\n" + frames)
    wl.Lens("equidistant,fov=180").save(folder / "lens.yaml", (480, 360))
    return folder


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    # Numba still uses `row_stack`, which NumPy 2.5 has removed.
    monkeypatch.setitem(vars(np), "row_stack", np.vstack)
    blocks = re.findall(r"^```python\n(.*?)^```", (REPO / page).read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    assert blocks
    names, expected = {"__name__": "example"}, None
    for block in filter(can_run, blocks):
        exec(compile(re.sub("clip.mp4|photos/", "clip.y4m", block), page, "exec"), names)
        if expected is not None:
            np.testing.assert_allclose(names["result"], expected, atol=1e-9)
        expected = on_host(names.pop("result")) if "from numba" in block else None
