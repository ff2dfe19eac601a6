"""Fills and frees a small disk repeatedly, while every kind of output and the state file write to
it.
"""

from __future__ import annotations

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from . import clients, integrity, recorder
from .camera import Camera
from .recorder import STILL, Recorder
from .served import Served
from .trial import LENS, Skipped, Trial, require, until

NAMES = ["a.jpg", "a.png", "a.mjpeg", "a.y4m", "a.mp4", "a.ts", "{n}.jpg", "{n}.mp4", "{n}.ts"]
VIEW = ["--backend=cpu", f"--view=name={STILL},size=96x64"]
OUTPUTS = [f"-odisk/{name},fps=15,view={STILL}" for name in (*NAMES, "kept/{time}.jpg,max_bytes=50000")]


def on_a_disk_of(size: int) -> list[str]:
    """Returns a command prefix that mounts a tmpfs of `size` bytes on ./disk, visible only to that
    command.
    """
    return ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o size={size} none disk && exec "$@"', "sh"]


def fill(disk: Path) -> None:
    with suppress(OSError), (disk / ".ballast").open("ab", buffering=0) as ballast:
        while True:
            ballast.write(bytes(1 << 20))


def fill_until_all_fail(served: Served, disk: Path) -> None:
    errors = served.metrics("output_errors_total")

    def all_have_failed() -> bool:
        fill(disk)
        return all(now > before for now, before in zip(served.metrics("output_errors_total"), errors))

    until("every output has met the full disk", all_have_failed)


def outlives_a_filling(served: Served, disk: Path, yaw: float) -> float:
    """Fills the disk, checks that the service carries on, frees it, and returns how long the
    outputs took to resume.
    """

    def steering_warns() -> bool:
        fill(disk)
        return "warning" in json.loads(served.ask("PATCH", f"/api/views/{STILL}", {"yaw": yaw}))

    fill_until_all_fail(served, disk)
    until("the API warns of the state file", steering_warns)
    clients.require_jpeg(served.ask("GET", "/snapshot"))
    require(served.is_online(), "a full disk stops the frames")
    (disk / ".ballast").unlink()
    seconds = until("every output has resumed", lambda: not any(served.metrics("output_failing")))
    until("the state file has caught up", lambda: "warning" not in served.view(STILL), 10)
    saved = integrity.saved_yaw(disk / "state.json", STILL)
    require(saved == yaw, "the state file lacks the change that was made on the full disk")
    return seconds


def fill_repeatedly(trial: Trial, arguments: list[str], has_recorder: bool) -> None:
    trial.need(*integrity.TOOLS, "unshare")
    (trial.folder / "disk").mkdir()
    if trial.run(*on_a_disk_of(4096), "true").returncode:
        raise Skipped("this user may not make a user namespace")
    settings = [*arguments, LENS, "--state-file=disk/state.json", "--bitrate=1M"]
    served = Served(trial, *settings, *OUTPUTS, wrapper=on_a_disk_of((8 + 2 * trial.amount) << 20))
    until("frames come", served.is_online)
    readers = Recorder(trial, served) if has_recorder else None
    # An open descriptor keeps the tmpfs alive after the service has exited.
    descriptor = os.open(f"/proc/{served.pid}/cwd/disk", os.O_RDONLY)
    trial.cleanup.callback(os.close, descriptor)
    disk = Path(f"/proc/self/fd/{descriptor}")
    until("a fragment is written", (disk / "a.mp4").exists)
    times = [outlives_a_filling(served, disk, count % 40 + 1) for count in range(trial.amount)]
    # The disk is filled once more, so that the files are checked in the state that a failure
    # leaves.
    fill_until_all_fail(served, disk)
    if readers:
        wanted = readers.pictures() + 10
        until("the readers get pictures while the disk is full", lambda: readers.pictures() >= wanted)
        readers.stop()
    served.stop()
    (disk / ".ballast").unlink()
    files = integrity.visible(Path(shutil.copytree(disk, trial.folder / "copy")))
    for path in files:
        integrity.check(trial, path)
    require(not list(disk.rglob("*.tmp")), "a temporary file is left")
    trial.figure("fillings", f"{trial.amount}; {len(OUTPUTS)} outputs resumed within {max(times):.1f} s")
    trial.figure("whole files; log", f"{len(files)}; {served.log().count(chr(10))} lines")


def run_h264(trial: Trial) -> None:
    trial.prefer_simulator()
    fill_repeatedly(trial, [f"-i{recorder.h264_camera(trial, '160x160').url}", *recorder.views(64, 48)], True)


def run(trial: Trial) -> None:
    fill_repeatedly(trial, [f"-i{Camera(trial, '160x160', 30).url}", *VIEW], False)
    for name in NAMES[2:]:
        finite = ["run", "-idemo,size=160x160", *VIEW, "--frames=5000", f"-odisk/{name}"]
        done = trial.run(*on_a_disk_of(20_000), trial.binary, *finite)
        require(done.returncode == 1 and b"disk is full" in done.stderr, f"{name}: {done.stderr.decode()}")
