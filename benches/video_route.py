#!/usr/bin/env python3
"""Times the recorder's route as a whole process: a 4K H.264 fisheye to four 1080p H.264 views, beside ffmpeg.

warpline runs with an empty PATH. Needs NumPy, and ffmpeg with libx264. The exit status is 1 if warpline misses a target
that is set for an H100.
"""

import argparse
import importlib
import json
import os
import selectors
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from types import ModuleType

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
WIDTH, HEIGHT, FPS, CLIP_FRAMES, REPEATS = 3840, 2160, 30, 240, 4
YAWS = (-36, -12, 12, 36)
LENS = "--lens=equidistant,fov=180,radius=1920"
VIEWS = [f"--view=name=v{index},yaw={yaw}" for index, yaw in enumerate(YAWS)]
FFMPEG = ["ffmpeg", "-nostdin", "-v", "error", "-y"]
LIVE_FRAMES, SETTLING_FRAMES = 300, 60
MIN_CPU_RATIO, MIN_FPS, MAX_LATENCY_MS, MAX_MEGABYTES = 30, 150, 15, 400


@dataclass
class Cost:
    fps: float
    cpu_ms: float
    megabytes: float


def soak_module(name: str) -> ModuleType:
    """Imports a part of the soak test, which lies in `tests` or, in a packed folder, beside `benches`."""
    sys.path += {str(ROOT), str(ROOT / "tests")}.difference(sys.path)
    return importlib.import_module(f"soak.{name}")


def make_clip(photo: Path) -> None:
    """Writes `long.mp4` and `camera.h264`: the photograph with sensor noise and one moving patch, at 16 Mbit/s."""
    scale = ["-vf", f"scale={WIDTH}:{HEIGHT}:out_range=tv,format=yuv420p", "-frames:v", "1", "-f", "rawvideo", "-"]
    still = np.frombuffer(subprocess.check_output([*FFMPEG, "-i", str(photo), *scale]), np.uint8).reshape(-1, WIDTH)
    noises = np.random.default_rng(1).normal(0, 2, (7, HEIGHT, WIDTH)).astype(np.int16)
    raw = f"-f rawvideo -pix_fmt yuv420p -s {WIDTH}x{HEIGHT} -r {FPS} -i pipe:0"
    encode = [*FFMPEG, *f"{raw} -c:v libx264 -preset veryfast -bf 0 -g 60 -b:v 16M clip.mp4".split()]
    with subprocess.Popen(encode, stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin
        for index in range(CLIP_FRAMES):
            frame = still.copy()
            frame[900:1500, 600 + 9 * index : 850 + 9 * index] = still[200:800, 1800:2050]
            frame[:HEIGHT] = np.clip(frame[:HEIGHT] + noises[index % len(noises)], 0, 255)
            encoder.stdin.write(frame.tobytes())
    subprocess.run([*FFMPEG, *f"-stream_loop {REPEATS - 1} -i clip.mp4 -c copy long.mp4".split()], check=True)
    with_delimiters = "-i clip.mp4 -c copy -bsf:v h264_mp4toannexb,h264_metadata=aud=insert camera.h264"
    subprocess.run([*FFMPEG, *with_delimiters.split()], check=True)


def peak_megabytes(pid: int) -> float:
    """Reads the resident memory from /proc. The peak in `wait4`'s figures would include this script's own."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status.get("VmHWM", status.get("VmRSS", "0")).split()[0]) * 1024 / 1e6


def measure(command: list[str], path: str) -> Cost:
    """Runs a command on the long clip. The CPU time includes its children."""
    start, megabytes = time.perf_counter(), 0.0
    process = subprocess.Popen(command, env={**os.environ, "PATH": path, "RUST_LOG": "warn"})
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        megabytes = max(megabytes, peak_megabytes(process.pid))
        time.sleep(0.01)
    seconds, (_, status, usage), frames = time.perf_counter() - start, ended, CLIP_FRAMES * REPEATS
    if status:
        raise SystemExit(f"{command[0]} has failed")
    return Cost(frames / seconds, 1e3 * (usage.ru_utime + usage.ru_stime) / frames, megabytes)


def ffmpeg_command() -> list[str]:
    warp = "v360=fisheye:flat:ih_fov=180:iv_fov=101.25:h_fov=90:v_fov=58.72:w=1920:h=1080"
    graph = "split=4[s0][s1][s2][s3]" + "".join(f";[s{n}]{warp}:yaw={yaw}[o{n}]" for n, yaw in enumerate(YAWS))
    x264 = "-c:v libx264 -preset veryfast -tune zerolatency -b:v 4354k -g 30"
    outputs = " ".join(f"-map [o{n}] {x264} peer{n}.mp4" for n in range(len(YAWS)))
    return [*FFMPEG, "-i", "long.mp4", "-filter_complex", graph, *outputs.split()]


def live_latencies(warpline: Path) -> tuple[list[float], float]:
    """Returns the milliseconds from each picture's last RTP packet until all four views of it have left warpline as
    MPEG-TS, and warpline's memory.
    """
    camera = soak_module("rtsp_camera").RtspCamera(Path("camera.h264").read_bytes(), FPS, LIVE_FRAMES)
    selector = selectors.DefaultSelector()
    # For each view, this has the last time at which data came before the camera sent each picture's successor.
    finished: list[dict[int, float]] = [{} for _ in YAWS]
    for view, times in enumerate(finished):
        os.mkfifo(f"v{view}.ts")
        selector.register(os.open(f"v{view}.ts", os.O_RDWR | os.O_NONBLOCK), selectors.EVENT_READ, times)
    command = [str(warpline), "run", "--backend=cuda", f"--input={camera.url}", LENS, *VIEWS, "--output={view}.ts"]
    with subprocess.Popen(command, env={**os.environ, "PATH": "", "RUST_LOG": "warn"}) as process:
        while len(camera.sent) < LIVE_FRAMES and process.poll() is None:
            for key, _ in selector.select(0.1):
                os.read(key.fd, 1 << 20)
                key.data[len(camera.sent) - 1] = time.perf_counter()
        megabytes = peak_megabytes(process.pid)
        process.terminate()
    # A picture that is later than the camera's next one counts as a whole frame period late, which fails the target.
    ends = {n: max(times.get(n, np.inf) for times in finished) for n in range(SETTLING_FRAMES, LIVE_FRAMES - 1)}
    return [1e3 * min(end - camera.sent[n], 1 / FPS) for n, end in ends.items()], megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpline", type=Path, help="the warpline binary")
    parser.add_argument("photo", type=Path, help="a fisheye photograph")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for video-route.json")
    options = parser.parse_args()
    warpline, photo, out = options.warpline.resolve(), options.photo.resolve(), options.out.resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make_clip(photo)
        command = [str(warpline), "run", "--backend=cuda", "--input=long.mp4", LENS, *VIEWS, "--output={view}.mp4"]
        ours = sorted((measure(command, "") for _ in range(3)), key=lambda cost: cost.fps)[1]
        theirs = measure(ffmpeg_command(), os.environ["PATH"])
        latencies, live_megabytes = live_latencies(warpline)

    print("| Route | Frames a second | CPU ms a frame | Host memory |\n|---|---|---|---|")
    for name, cost in (("warpline, the median of 3 runs", ours), ("ffmpeg v360 and x264", theirs)):
        print(f"| {name} | {cost.fps:.1f} | {cost.cpu_ms:.2f} | {cost.megabytes:.0f} MB |")
    ratio, median, late = theirs.cpu_ms / ours.cpu_ms, statistics.median(latencies), float(np.percentile(latencies, 99))
    print(f"warpline takes {ratio:.0f} times less CPU time.")
    print(f"Live latency: {median:.1f} ms at the median, {late:.1f} ms for 99 in 100; {live_megabytes:.0f} MB.")
    out.mkdir(parents=True, exist_ok=True)
    report = {
        "warpline": asdict(ours),
        "ffmpeg": asdict(theirs),
        "latency_ms": median,
        "live_megabytes": live_megabytes,
        "rows": [
            {"id": "route_cpu_time", "ratio": ratio},
            {"id": "route_frames_per_second", "ratio": ours.fps / theirs.fps},
        ],
    }
    (out / "video-route.json").write_text(json.dumps(report, indent=1))
    megabytes = max(ours.megabytes, live_megabytes)
    if ratio < MIN_CPU_RATIO or ours.fps < MIN_FPS or median > MAX_LATENCY_MS or megabytes > MAX_MEGABYTES:
        raise SystemExit("a target is missed")


if __name__ == "__main__":
    main()
