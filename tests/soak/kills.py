"""Sends SIGKILL at random moments while pictures, segments and the state file are being written."""

from __future__ import annotations

import http.client
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from . import integrity, leaks, recorder
from .camera import Camera
from .recorder import STILL, Recorder
from .served import Served
from .trial import LENS, Failed, Trial, require, until

KEPT_BYTES = 400_000
PICTURES = ["-oout/latest.jpg", "-oout/latest.png", f"-oout/pictures/{{n}}.jpg,max_bytes={KEPT_BYTES}"]
SEGMENTS = ["mp4", "ts"]
OUTPUTS = [*PICTURES, *(f"-oout/{kind}/{{n}}.{kind},segment=0.4" for kind in SEGMENTS)]
SETTINGS = [LENS, "--state-file=out/state.json", "--keyframe-interval=0.2", "--video-fps=30"]
SETTINGS += [f"{output},view={STILL}" for output in OUTPUTS]


class KillTest:
    """Starts and kills the service repeatedly, and tracks the files and the view's aim that the
    runs leave.
    """

    def __init__(self, trial: Trial, arguments: list[str], has_recorder: bool) -> None:
        self.trial, self.out = trial, trial.folder / "out"
        self.arguments, self.has_recorder = [*arguments, *SETTINGS], has_recorder
        # These are the last yaw that the service confirmed, and the yaw of the request in flight.
        self.answered = self.asked = 0.0
        self.finished: dict[Path, bytes] = {}
        self.cut_off: set[Path] = set()
        self.tally: Counter[str] = Counter()

    def start(self) -> Served:
        """Starts the service, waits for frames, and checks that it restored the last aim."""
        served = Served(self.trial, *self.arguments)
        until("frames come", served.is_online)
        yaw = served.view(STILL)["yaw"]
        require(yaw in (self.answered, self.asked), f"yaw {self.answered} was answered, but {yaw} came back")
        warnings = [line for line in served.log().splitlines() if "warning" in line]
        if self.has_recorder:
            # The frames that have waited for the H.264 decoder to start come at once, so an output may skip some.
            warnings = [line for line in warnings if "fell behind" not in line]
        require(not warnings, f"a start after a kill warns:\n{served.log()}")
        self.answered = yaw
        return served

    def steer(self, served: Served) -> None:
        with suppress(OSError, http.client.HTTPException):
            while True:
                self.asked = (self.answered + 0.25) % 45
                served.ask("PATCH", f"/api/views/{STILL}", {"yaw": self.asked})
                self.answered = self.asked
                self.tally["changes"] += 1

    def await_segments(self, count: int) -> None:
        wanted = len(integrity.visible(self.out / "mp4")) + count
        until("segments are written", lambda: len(integrity.visible(self.out / "mp4")) >= wanted)

    def kill(self, is_starting: bool) -> None:
        served = Served(self.trial, *self.arguments) if is_starting else self.start()
        clients = Recorder(self.trial, served) if self.has_recorder and not is_starting else None
        if not is_starting:
            self.await_segments(1)
        with ThreadPoolExecutor(1) as pool:
            steering = None if is_starting else pool.submit(self.steer, served)
            time.sleep(self.trial.random.uniform(0, 0.5 if is_starting else 1.5))
            children = leaks.children(served.pid)
            served.require_running()
            if clients:
                self.tally["read"] += clients.pictures()
            served.kill()
            if clients:
                clients.abandon()
            if steering:
                steering.result()
        until("its children have ended", lambda: all(leaks.stat(pid)[:1] in ([], ["Z"]) for pid in children), 5)
        self.tally["children"] += len(children)

    def inspect(self) -> None:
        """Checks that every finished file is intact and unchanged, and that the state file is
        current.
        """
        for kind in SEGMENTS:
            for last in set(integrity.visible(self.out / kind)[-1:]) - self.cut_off - set(self.finished):
                self.cut_off.add(last)
                with suppress(Failed):
                    integrity.check(self.trial, last)
                    self.tally["cut off but whole"] += 1
        for path in set(integrity.visible(self.out)) - self.cut_off - {self.out / "state.json.new"}:
            data = path.read_bytes()
            if self.finished.get(path) != data:
                require(path.parent == self.out or path not in self.finished, f"{path} was changed by a later run")
                integrity.check(self.trial, path)
                self.finished[path] = data
                self.tally[path.suffix] += 1
        if self.tally["changes"]:
            require(
                integrity.saved_yaw(self.out / "state.json", STILL) in (self.answered, self.asked),
                "the state file lacks an answered change",
            )

    def leftovers(self) -> set[tuple[Path, int]]:
        return {(path, path.stat().st_mtime_ns) for path in self.out.rglob("*") if path.suffix in (".tmp", ".new")}


def run(trial: Trial) -> None:
    camera = Camera(trial, "320x320", 100)
    kill_repeatedly(KillTest(trial, [f"-i{camera.url}", "--backend=cpu", f"--view=name={STILL},size=320x240"], False))


def run_h264(trial: Trial) -> None:
    trial.prefer_simulator()
    test = KillTest(trial, [f"-i{recorder.h264_camera(trial, '160x160').url}", *recorder.views(64, 48)], True)
    kill_repeatedly(test)
    trial.figure("pictures that RTSP readers got", test.tally["read"])
    require(test.tally["read"], "no reader got a picture")


def kill_repeatedly(test: KillTest) -> None:
    trial, most, in_mid_write = test.trial, 0, 0
    trial.need(*integrity.TOOLS)
    for count in range(trial.amount):
        before = test.leftovers()
        test.kill(is_starting=count % 10 == 3)
        test.inspect()
        most, in_mid_write = max(most, len(test.leftovers())), in_mid_write + bool(test.leftovers() - before)

    served = test.start()
    served.ask("PATCH", f"/api/views/{STILL}", {"yaw": test.answered})
    test.await_segments(2)
    served.stop()
    tally, left = test.tally, len(test.leftovers())
    trial.figure("kills", f"{trial.amount}, of which {in_mid_write} in the writing of a picture or the state file")
    trial.figure("found whole", ", ".join(f"{tally[kind]} {kind}" for kind in (".jpg", ".png", ".mp4", ".ts", ".json")))
    trial.figure("open segments that play too", f"{tally['cut off but whole']} of {len(test.cut_off)}")
    trial.figure("children that ended with it", f"all {tally['children']}")
    trial.figure("temporary files", f"at most {most}; {left} after the next run")
    require(left == 0 and most <= len(PICTURES) + 1, "temporary files pile up")
    kept = sum(path.stat().st_size for path in integrity.visible(test.out / "pictures"))
    require(kept <= KEPT_BYTES, f"retention has lost track of files: {kept} bytes are kept")
