#!/usr/bin/env python3
"""Counts the 4K cameras that one GPU carries, with a process for each, and shows what each takes.

Every process reads H.264 at 30 frames a second over RTSP, and records its 1080p views as H.264. Processes are added
until one of them makes fewer than 99 in 100 of its pictures. Needs nvidia-smi, NumPy, and ffmpeg with libx264.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from rig import Server, running
from video_route import FPS, LENS, VIEWS, make_clip, soak_module

MIN_SHARE = 0.99
SETTLING_SECONDS = 4


@dataclass
class Load:
    """The state of the machine with so many cameras. Costs are for one camera."""

    cameras: int
    # The share of its pictures that the slowest process made.
    share: float
    latency_ms: float
    cores: float
    host_megabytes: float
    gpu_megabytes: float
    gpu_percent: float
    decoder_percent: float

    def row(self) -> str:
        costs = f"{self.cores:.2f} | {self.host_megabytes:.0f} MB | {self.gpu_megabytes:.0f} MB"
        busy = f"{self.gpu_percent:.0f}% | {self.decoder_percent:.0f}%"
        return f"| {self.cameras} | {self.share:.1%} | {self.latency_ms:.1f} ms | {costs} | {busy} |"


def be_a_camera(clip: Path, parent: Connection) -> None:
    parent.send(soak_module("rtsp_camera").RtspCamera(clip.read_bytes(), FPS).url)
    threading.Event().wait()


def start_camera(clip: Path, cleanup: ExitStack) -> str:
    """Returns the address of a new camera. Each has a process, since one interpreter could not send for all."""
    ours, theirs = multiprocessing.Pipe()
    camera = multiprocessing.Process(target=be_a_camera, args=(clip, theirs), daemon=True)
    camera.start()
    cleanup.callback(camera.kill)
    return str(ours.recv())


def read_gpu() -> list[float]:
    """Returns the first GPU's megabytes in use, and how busy its cores and its decoders are, in percent."""
    query = ["--id=0", "--query-gpu=memory.used,utilization.gpu,utilization.decoder", "--format=csv,noheader,nounits"]
    mebibytes, cores, decoders = map(float, subprocess.check_output(["nvidia-smi", *query]).split(b","))
    return [mebibytes * 2**20 / 1e6, cores, decoders]


def totals(server: Server) -> list[float]:
    """Returns the time, and a process's pictures, their summed latency and its CPU seconds so far."""
    metrics = server.metrics()
    cpu = soak_module("leaks").cpu_seconds(server.pid)
    return [time.monotonic(), metrics["h264_latency_seconds_count"], metrics["h264_latency_seconds_sum"], cpu]


def measure(servers: list[Server], views: int, seconds: float, idle_megabytes: float) -> Load:
    time.sleep(SETTLING_SECONDS)
    before, end, readings = np.array([totals(server) for server in servers]), time.monotonic() + seconds, []
    while time.monotonic() < end:
        time.sleep(0.5)
        readings.append(read_gpu())
    elapsed, pictures, latency, cpu = (np.array([totals(server) for server in servers]) - before).T
    megabytes, gpu_percent, decoder_percent = np.mean(readings, axis=0)
    return Load(
        cameras=len(servers),
        share=min(pictures / (views * FPS * elapsed)),
        latency_ms=1e3 * sum(latency) / max(sum(pictures), 1),
        cores=sum(cpu) / sum(elapsed),
        host_megabytes=statistics.mean(soak_module("leaks").sample(each.pid, 0).memory for each in servers) / 1e6,
        gpu_megabytes=(megabytes - idle_megabytes) / len(servers),
        gpu_percent=gpu_percent,
        decoder_percent=decoder_percent,
    )


def ramp(warpline: Path, clip: Path, views: int, step: int, seconds: float) -> list[Load]:
    loads: list[Load] = []
    servers: list[Server] = []
    idle_megabytes = read_gpu()[0]
    print(f"\nWith {views} views of each camera:")
    print("| Cameras | Pictures made | Latency | Cores | Host memory | GPU memory | GPU busy | NVDEC busy |")
    print("|---" * 8 + "|")
    with ExitStack() as cleanup:

        def start(url: str) -> Server:
            output = f"--output={tempfile.mkdtemp(dir='.')}/{{view}}-{{n}}.mp4,segment=5,max_bytes=5MB"
            command = [str(warpline), "run", "--backend=cuda", f"--input={url}", LENS, *VIEWS[:views], output]
            return cleanup.enter_context(running(command, "--listen", "/healthz"))

        while not loads or loads[-1].share >= MIN_SHARE:
            # The first row shows a camera that has the GPU to itself.
            urls = [start_camera(clip, cleanup) for _ in range(step - len(servers) % step if servers else 1)]
            with ThreadPoolExecutor(len(urls)) as pool:
                servers += pool.map(start, urls)
            loads.append(measure(servers, views, seconds, idle_megabytes))
            print(loads[-1].row(), flush=True)
    return loads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpline", type=Path, help="the warpline binary")
    parser.add_argument("photo", type=Path, help="a fisheye photograph")
    parser.add_argument("--views", type=int, nargs="+", choices=range(1, 5), default=[1, 4], help="views of a camera")
    parser.add_argument("--step", type=int, default=4, help="the cameras that are added at a time")
    parser.add_argument("--seconds", type=float, default=10, help="how long each number of cameras is measured")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for cameras.json")
    options = parser.parse_args()
    warpline, photo, out = options.warpline.resolve(), options.photo.resolve(), options.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    report = {}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make_clip(photo)
        for views in options.views:
            loads = ramp(warpline, Path("camera.h264").resolve(), views, options.step, options.seconds)
            report[views] = [asdict(load) for load in loads]
            (out / "cameras.json").write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
