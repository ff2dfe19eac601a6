"""Runs the H.264 route as fast as it goes: an RTSP camera into NVDEC, and the GPU's encoder out to RTSP readers and
recordings, while ONVIF moves a view.
"""

from __future__ import annotations

import re
import sys
import time
from pathlib import Path

from . import integrity, leaks, recorder
from .recorder import STEERED, STILL, Recorder
from .rtsp_camera import RtspCamera
from .served import Served
from .trial import LENS, MASK, Failed, Trial, require, until

CLIP_FRAMES, SAMPLES = 30, 30
# So many of a segment's pictures are compared with the CPU's, by every `STRIDE`th byte.
CHECKED_PICTURES, STRIDE = 10, 211
# The encoder's loss stays under this mean difference, in 255.
MAX_DIFFERENCE = 4.0
# The camera slows down when more than this share of its frames is lost or waits.
MAX_LOSS = 0.1
STREAMS, FRAMES_IN_FLIGHT = 3, 2


class Pacer:
    """Keeps the camera at the highest rate that warpline follows."""

    def __init__(self, served: Served, camera: RtspCamera) -> None:
        self.served, self.camera, self.losses = served, camera, 0.0
        # The rate rises quickly until it has been too high once.
        self.rise = 1.3

    def counts(self) -> tuple[int, int]:
        """Returns the frames that were rendered, and those that were counted as lost."""
        frames, dropped, bad = self.served.counts("frames_total", "dropped_frames_total", "bad_frames_total")
        return frames, dropped + bad

    def step(self, seconds: float = 0.25) -> None:
        time.sleep(seconds)
        # The frames that were in flight at a reconnection would seem to wait for ever, and hold the pace down.
        if self.camera.sessions > 1:
            raise Failed(f"the camera was reopened; is another program using the GPU?\n{self.served.log()}")
        sent, (frames, lost), camera = len(self.camera.sent), self.counts(), self.camera
        losses = lost + self.served.count("skipped_pictures_total") / STREAMS
        waiting = sent - frames - lost - FRAMES_IN_FLIGHT
        if max(waiting, losses - self.losses) > MAX_LOSS * camera.pace * seconds:
            camera.pace, self.rise = max(2, camera.pace * 0.95), 1.03
        else:
            camera.pace *= self.rise
        self.losses = losses

    def require_all_counted(self) -> None:
        self.camera.pace = 1
        until("every frame is rendered or counted as lost", lambda: sum(self.counts()) == len(self.camera.sent))


def decode(trial: Trial, path: Path, frames: int) -> list[bytes]:
    """Returns a sample of the bytes of each of a video's first pictures, as ffmpeg decodes them."""
    # Large H.264 views are BT.709, and Y4M is BT.601.
    output = f"-frames:v {frames} -vsync 0 -enc_time_base 1:90000 -vf scale=out_color_matrix=bt601 -f yuv4mpegpipe -"
    done = trial.run("ffmpeg", "-v", "error", "-xerror", "-i", path, *output.split())
    require(done.returncode == 0 and not done.stderr, f"{path} does not decode: {done.stderr.decode()}")
    header, _, rest = done.stdout.partition(b"\n")
    width, height = map(int, re.findall(rb" [WH](\d+)", header))
    length = len(b"FRAME\n") + width * height * 3 // 2
    return [rest[start : start + length : STRIDE] for start in range(0, len(rest), length)]


def difference(pictures: list[bytes], references: list[bytes]) -> float:
    """Returns the largest mean difference between a picture and the reference that it is most like."""
    return max(min(sum(map(abs, map(int.__sub__, a, b))) / len(a) for b in references) for a in pictures)


def render_references(trial: Trial, size: str) -> list[bytes]:
    def render(view: str) -> list[bytes]:
        settings = ["-icamera.y4m", LENS, "--config=masks.toml", f"--view=size={size},{view}"]
        trial.output("run", *settings, "--backend=cpu", "-oreference.y4m")
        return decode(trial, trial.folder / "reference.y4m", CLIP_FRAMES)

    trial.run("ffmpeg", "-i", recorder.CLIP, "camera.y4m")
    references = render("yaw=0")
    require(difference(render("yaw=10")[:1], references) > MAX_DIFFERENCE, "a wrong picture would pass")
    return references


def soak(trial: Trial, size: str, width: int, height: int) -> None:
    trial.use_gpu()
    if trial.quick:
        size, width, height = "160x96", 64, 48
    camera = recorder.h264_camera(trial, size, CLIP_FRAMES)
    (trial.folder / "masks.toml").write_text(MASK)
    references = render_references(trial, f"{width}x{height}")
    keys = f"segment={1 if trial.quick else 10},max_bytes={width * height * 100}"
    outputs = [f"-o{STILL}/{{n}}.mp4,view={STILL},{keys}", f"-o{STEERED}/{{n}}.ts,view={STEERED},{keys}"]
    settings = [f"-i{camera.url},decoder=nvdec", LENS, "--config=masks.toml", "--state-file=state.json"]
    served = Served(trial, *settings, *recorder.views(width, height), *outputs, "--backend=cuda", "--encoder=cuda")
    until("frames come", served.is_online, 120)
    clients, pacer, watch = Recorder(trial, served), Pacer(served, camera), leaks.Watch(trial, served.pid)

    start, worst = time.monotonic(), 0.0
    checked: set[Path] = set()
    for step in range(1, SAMPLES + 1):
        seen, seen_at = 0, time.monotonic()
        while (pictures := clients.pictures()) < trial.amount * step / SAMPLES:
            if pictures > seen:
                seen, seen_at = pictures, time.monotonic()
            require(time.monotonic() - seen_at < 60, "the readers get no pictures")
            pacer.step()
        watch.sample(pictures)
        if not trial.quick:
            print(f"{pictures} pictures in {time.monotonic() - start:.0f} s, {pacer.losses:.0f} lost", file=sys.stderr)
        for segment in set(integrity.visible(trial.folder / STILL)[-2:-1]) - checked:
            worst = max(worst, difference(decode(trial, segment, CHECKED_PICTURES), references))
            require(worst < MAX_DIFFERENCE, f"{segment} differs from the CPU's pictures by {worst:.1f}")
            checked.add(segment)
    seconds = time.monotonic() - start
    clients.stop()
    pacer.require_all_counted()
    (frames, lost), deleted = pacer.counts(), sum(served.metrics("output_deleted_files_total"))
    unwritten, reconnects = sum(served.metrics("output_lost_writes_total")), served.count("reconnects_total")
    served.stop()

    kept = [path for view in (STILL, STEERED) for path in integrity.visible(trial.folder / view)]
    for path in kept:
        integrity.check(trial, path)
    trial.figure("on", *re.findall(r"backend cuda \((.*)\), as asked", served.log()))
    trial.figure("frames; dropped and counted", f"{frames} of {size} in {seconds:.0f} s; {lost}")
    trial.figure("pictures of each lasting TCP reader", ", ".join(str(each.pictures) for each in clients.over_tcp))
    trial.figure("ONVIF moves; passing readers", f"{clients.moves}; {clients.visits}")
    trial.figure("segments deleted; whole; lost writes", f"{deleted:.0f}; {len(kept)}; {unwritten:.0f}")
    trial.figure("segments against the CPU", f"{len(checked)}, with a mean difference of at most {worst:.2f} in 255")
    require("by NVDEC" in served.log() and checked and not reconnects, f"the route has not held:\n{served.log()}")
    watch.check()


def run(trial: Trial) -> None:
    soak(trial, "640x360", 640, 360)


def run_4k(trial: Trial) -> None:
    soak(trial, "3840x2160", 1920, 1080)
