"""Runs Windows programs under Wine, in a folder that they see as D: and as the share \\\\nas\\video."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
REPO = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ["WINEPREFIX"])
SYSTEM32 = PREFIX / "drive_c/windows/system32"
EXE = os.environ["WARPLINE_TEST_EXE"]
PYTHON = os.environ["WARPLINE_TEST_PYTHON"]
TIMEOUT = 120
# A clip of this colour is dewarped to the same colour.
GREEN = (40, 200, 60)
SMALL_VIEW = ["--lens=equidistant,fov=180", "--view=name=door,fov=60,size=96x64"]


def eventually(what: str, poll: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + TIMEOUT
    while not (found := poll()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)
    return found


def on_z(path: str | Path) -> str:
    """Returns the name under which Wine shows any file of this machine."""
    return "Z:" + str(path).replace("/", "\\")


def ffmpeg(line: str, *last: str | Path) -> bytes:
    """Runs this machine's own ffmpeg, which must have nothing to complain of."""
    command = ["ffmpeg", "-v", "error", "-nostdin", *(word for part in [line, *last] for word in words(part))]
    done = subprocess.run(command, capture_output=True, timeout=TIMEOUT)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def words(part: str | Path) -> list[str]:
    return part.split() if isinstance(part, str) else [str(part)]


def pictures(source: str | Path, size: str = "96x64", options: str = "", limit: int = 9999) -> list[bytes]:
    """Decodes a file or a stream to RGB."""
    width, height = map(int, size.split("x"))
    data = ffmpeg(f"{options} -i", source, f"-frames:v {limit} -fps_mode passthrough -f rawvideo -pix_fmt rgb24 -")
    step = width * height * 3
    assert data and len(data) % step == 0
    return [data[at : at + step] for at in range(0, len(data), step)]


def difference(a: bytes, b: bytes) -> float:
    assert len(a) == len(b)
    return sum(abs(x - y) for x, y in zip(a, b, strict=True)) / len(a)


def assert_green(frames: list[bytes]) -> None:
    for frame in (frames[0], frames[-1]):
        assert difference(frame, bytes(GREEN) * (len(frame) // 3)) < 6


class Running:
    """A Windows program in the background."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self.process, self.log = process, log

    def wait_for(self, pattern: str) -> re.Match[str]:
        def search() -> re.Match[str] | None:
            has_ended, text = self.process.poll() is not None, self.log.read_text()
            found = re.search(pattern, text)
            assert found or not has_ended, text
            return found

        return eventually(pattern, search)

    def fetch(self, path: str, method: str = "GET", body: object = None) -> bytes:
        url = self.wait_for(r"http://127\.0\.0\.1:\d+(?=/\s)")[0] + path
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=TIMEOUT) as reply:
            return bytes(reply.read())

    def press_ctrl_c(self) -> int:
        # Wine turns this signal into Windows' CTRL_C_EVENT.
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(TIMEOUT)


class Windows:
    """One test's machine, which has neither a driver nor ffmpeg at first."""

    def __init__(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.folder, self.cleanup, self.logs = folder, cleanup, 0
        self.variables = {
            name: value for name, value in os.environ.items() if not name.startswith(("WARPLINE_", "PYTHON"))
        }
        (PREFIX / "dosdevices/unc/nas").mkdir(parents=True, exist_ok=True)
        self.link(PREFIX / "dosdevices/d:", folder)
        self.link(PREFIX / "dosdevices/unc/nas/video", folder)

    def link(self, name: Path, target: Path) -> None:
        name.symlink_to(target)
        self.cleanup.callback(name.unlink)

    def install_driver(self, libraries: tuple[str, ...] = ("nvcuda.dll", "nvcuvid.dll")) -> None:
        for name in libraries:
            self.link(SYSTEM32 / name, Path(os.environ["WARPLINE_TEST_DRIVER"], name))

    def install_ffmpeg(self) -> None:
        self.variables["WINEPATH"] = on_z(os.environ["WARPLINE_TEST_FFMPEG"])

    def make_clip(self, name: str, options: str = "-c:v libx264") -> None:
        """Writes ten green frames."""
        ffmpeg(f"-f lavfi -i color=0x{bytes(GREEN).hex()}:s=128x128:r=10:d=1 {options}", self.folder / name)

    def start(self, *arguments: str, program: str = EXE, **streams: Any) -> Running:  # noqa: ANN401
        self.logs += 1
        log = self.folder.with_name(f"{self.folder.name}-{self.logs}.log")
        with log.open("wb") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file, **streams}
            # Under Wine, Python cannot print to a file that Linux has opened.
            relay = ["bash", "-c", 'set -o pipefail; "$@" 2>&1 | cat', "bash"] if program != EXE else []
            command = [*relay, "wine", program, *arguments]
            process = subprocess.Popen(command, cwd=self.folder, env=self.variables, **streams)
        # These run in reverse. pytest shows the log if the test has failed.
        self.cleanup.callback(lambda: print(log.read_text()[-6000:]))
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)
        return Running(process, log)

    def run(self, *arguments: str, status: int = 0, program: str = EXE, timeout: float = TIMEOUT) -> str:
        """Runs a program to its end, and returns all that it printed."""
        running = self.start(*arguments, program=program)
        assert running.process.wait(timeout) == status
        return running.log.read_text()

    @contextlib.contextmanager
    def holding_open(self, path: str) -> Iterator[None]:
        """Keeps a file open as most Windows programs do, which forbids replacing and deleting it."""
        code = "import sys; file = open(sys.argv[1], 'rb'); print('holding', flush=True); sys.stdin.read()"
        holder = self.start("-c", code, path, program=f"{PYTHON}/python.exe", stdin=subprocess.PIPE)
        holder.wait_for("holding")
        yield
        holder.process.communicate(timeout=TIMEOUT)
