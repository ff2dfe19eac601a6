#!/usr/bin/env python3
"""Measures one fisheye to four H.264 views, beside ffmpeg's v360 filter with the libx264 settings that warpline uses.

Both read one looped Y4M clip. CPU time includes child processes, and is divided by the pictures that
came out, so the figures hold on a machine that cannot keep up. The delay is measured apart, at a rate
that the machine can keep. Exits with status 1 if handing pictures to the encoders misses its target.
"""

import argparse
import json
import math
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rig import FPS, LENS_FOV, Server, make_clip, running, verdict

FOV = 90
AIMS = [(-40, 20), (40, 20), (-40, -20), (40, -20)]
FULL_RATE = FPS * len(AIMS)


def tree_seconds(pid: int) -> float:
    """Returns the CPU time of a process and its children, both running and ended."""
    total = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if pid in (int(stat.parent.name), int(fields[1])):
            total += sum(map(int, fields[11:15]))
    return total / os.sysconf("SC_CLK_TCK")


def drain(streams: list[socket.socket], seconds: float) -> set[socket.socket]:
    """Reads from the streams for `seconds`, and returns those that carried video."""
    end, with_video = time.monotonic() + seconds, set()
    while (left := end - time.monotonic()) > 0:
        for stream in select.select(streams, [], [], left)[0]:
            data = stream.recv(1 << 20)
            if not data or (data.startswith(b"HTTP/") and data.split()[1] != b"200"):
                sys.exit(f"a stream ended: {data.decode(errors='replace')}")
            if b"\0\0\1\xe0" in data:
                with_video.add(stream)
    return with_video


@contextmanager
def streaming(options: argparse.Namespace, clip: Path, fps: float) -> Iterator[tuple[Server, list[socket.socket]]]:
    """Starts warpline with a client on each H.264 view, and yields once all of them carry video."""
    command = [options.warpline, "run", "-i", str(clip), "--loop", f"--fps={fps}", f"--backend={options.backend}"]
    # The bitrate is scaled with the frame rate, so that each picture gets the same number of bits.
    bitrate = max(round(options.bitrate * fps / FPS), 10_000)
    command += [f"--lens=equidistant,fov={LENS_FOV}", f"--encoder={options.encoder}", f"--bitrate={bitrate}"]
    command += [f"--keyframe-interval={min(FPS / fps, 20)}"]
    command += [f"--view=yaw={yaw},pitch={pitch},fov={FOV},size={options.view}" for yaw, pitch in AIMS]
    with running(command, "--listen", "/healthz") as server, ExitStack() as stack:
        streams = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in AIMS]
        for number, stream in enumerate(streams, 1):
            stream.sendall(f"GET /views/view{number}/stream.ts HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n".encode())
        silent, deadline = set(streams), time.monotonic() + 30
        while silent := silent - drain(streams, 0.2):
            if time.monotonic() > deadline:
                sys.exit("a view sent no video in 30 s")
        drain(streams, 1)
        yield server, streams


def measure(options: argparse.Namespace, clip: Path, fps: float) -> dict[str, float]:
    """Returns the increase in each metric and CPU time while four views stream."""
    with streaming(options, clip, fps) as (server, streams):

        def sample() -> dict[str, float]:
            cpu = {"all": tree_seconds(server.pid), "own": server.cpu_seconds()}
            # The prefix "encode" matches the threads named `encoder` and `encoded`.
            return server.metrics() | cpu | {"handing": server.cpu_seconds("encode"), "wall": time.monotonic()}

        before = sample()
        drain(streams, options.seconds)
        delta = {name: value - before.get(name, 0) for name, value in sample().items()}
    if not delta["h264_latency_seconds_count"]:
        sys.exit("no picture was encoded; give more --seconds")
    return delta


def peer_seconds(options: argparse.Namespace, clip: Path, frames: int) -> float:
    """Returns the CPU time that ffmpeg takes to make the same four views from `frames` frames."""
    width, height = map(int, options.view.split("x"))
    across, down = map(int, options.input.split("x"))
    tall = 2 * math.degrees(math.atan(math.tan(math.radians(FOV / 2)) * height / width))
    # v360's field of view spans the whole frame, whereas warpline's spans the image circle.
    lens = f"ih_fov={LENS_FOV * across / min(across, down)}:iv_fov={LENS_FOV * down / min(across, down)}"
    rate = str(options.bitrate)
    command = ["ffmpeg", "-v", "error", "-nostdin", "-stream_loop", "-1", "-i", str(clip)]
    for yaw, pitch in AIMS:
        view = f"yaw={yaw}:pitch={pitch}:h_fov={FOV}:v_fov={tall}:w={width}:h={height}"
        command += ["-vf", f"v360=fisheye:flat:{lens}:{view}", "-frames:v", str(frames), "-c:v", "libx264"]
        command += f"-preset veryfast -tune zerolatency -sc_threshold 0 -bf 0 -g {FPS}".split()
        command += ["-b:v", rate, "-maxrate", rate, "-bufsize", rate, "-f", "mpegts", "-y", os.devnull]
    before = os.times()
    subprocess.run(command, check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warpline", default="target/release/warpline")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--encoder", default="x264")
    parser.add_argument("--clip", type=Path, help="a Y4M file of the size of --input [default: the demo camera's]")
    parser.add_argument("--input", default="3840x2160", help="the fisheye frame's size")
    parser.add_argument("--view", default="1920x1080", help="each view's size")
    parser.add_argument("--bitrate", type=int, default=4_000_000, help="bits a second for each view")
    parser.add_argument("--seconds", type=float, default=8, help="for each of warpline's two measurements")
    parser.add_argument("--frames", type=int, default=30, help="for ffmpeg's measurement")
    parser.add_argument("--json", action="store_true", help="print only warpline's figures, and leave ffmpeg out")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        clip = options.clip or make_clip(options.warpline, Path(folder, "clip.y4m"), options.input, 8)
        full = measure(options, clip, FPS)
        pictures = full["h264_latency_seconds_count"]
        reached = pictures / full["wall"]
        kept_up = reached >= 0.95 * FULL_RATE
        # If the machine cannot keep up, a second run at half the rate that it reached gives the
        # costs.
        easy_fps = FPS if kept_up else max(round(reached / len(AIMS) / 2, 1), 0.5)
        easy = full if kept_up else measure(options, clip, easy_fps)
        # Under overload some pictures are warped and never encoded, so costs come from the run that kept up.
        pictures = easy["h264_latency_seconds_count"]
        ours, own, handing = (easy[name] / pictures * FULL_RATE for name in ("all", "own", "handing"))
        warped, coded = (
            1e3 * easy[f"{name}_seconds_sum"] / easy[f"{name}_seconds_count"] for name in ("latency", "h264_latency")
        )
        if options.json:
            costs = {"cores": ours, "cpu_ms": 1e3 * ours / FULL_RATE}
            print(json.dumps({"fps": easy_fps, **costs, "view_latency_ms": warped, "h264_latency_ms": coded}))
            return 0
        # Subtracting a short run cancels the start-up, in which v360 builds its maps.
        peer = peer_seconds(options, clip, 2 + options.frames) - peer_seconds(options, clip, 2)

    theirs = peer / options.frames * FPS
    print(f"{options.input} to four {options.view} views, in cores at {FULL_RATE} pictures a second:")
    if not kept_up:
        print(
            f"  (this machine reached {reached:.0f} a second, so these are scaled from {pictures / easy['wall']:.0f})"
        )
    print(f"  warpline and its encoders  {ours:.2f}, of which warpline itself {own:.2f}")
    print(f"  ffmpeg v360 and libx264    {theirs:.2f}, which is {theirs / ours:.2f} times as much")
    print(f"mean delay from capture, at {easy_fps:g} frames a second:")
    print(f"  {warped:.1f} ms to the views and {coded:.1f} ms to H.264, which adds {coded - warped:.1f} ms")
    met = verdict(
        handing <= 0.15, f"handing the views to their encoders: {handing:.1%} of a core (target: at most 15%)"
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
