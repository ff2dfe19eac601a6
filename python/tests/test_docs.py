"""Runs the docs' examples. One that follows a Numba version must give the same `result`."""

import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest

import warpline as wl

REPO = Path(__file__).resolve().parents[2]
PAGES = ["README.md", "python/README.md", "docs/guide/python.md", "docs/reference/python.md"]

pytestmark = pytest.mark.filterwarnings("ignore")


def can_run(block):
    libraries = re.findall(r"^(?:from|import) (numba|torch|cupy)", block, re.MULTILINE)
    return not libraries or (wl.backend().name == "cuda" and all(map(importlib.util.find_spec, libraries)))


def on_host(array):
    return array.copy_to_host() if hasattr(array, "copy_to_host") else array


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Numba still uses `row_stack`, which NumPy 2.5 has removed.
    monkeypatch.setitem(vars(np), "row_stack", np.vstack)
    blocks = re.findall(r"^```python\n(.*?)^```", (REPO / page).read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    assert blocks
    names, expected = {"__name__": "example"}, None
    for block in filter(can_run, blocks):
        exec(compile(block, page, "exec"), names)
        if expected is not None:
            np.testing.assert_allclose(names["result"], expected, atol=1e-9)
        expected = on_host(names.pop("result")) if "from numba" in block else None
