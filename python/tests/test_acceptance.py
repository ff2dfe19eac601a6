"""Runs the script with which `warpline accept` checks the installed package."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="`warpline accept` works only on Linux")
SCRIPT = (Path(__file__).resolve().parents[2] / "src/diagnose/accept/check_package.py").read_text()


def run(script: str, target: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([sys.executable, "-c", script, target, "120"], capture_output=True, text=True, check=False)


def test_every_check_passes(target: str) -> None:
    result = run(SCRIPT, target)
    assert (result.returncode, result.stdout.count(": right")) == (0, 4), result


def test_a_wrong_sort_fails_only_its_check() -> None:
    result = run("import warpline as wl; wl.sort = lambda array, target: array\n" + SCRIPT, "cpu")
    assert (result.returncode, result.stdout.count(": right")) == (1, 3), result
    assert "sorts FAILED" in result.stdout
