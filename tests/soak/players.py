"""Plays RTSP with each installed client, over TCP and UDP, with and without a password and sound.

A full run outlasts both the session timeout and a Digest nonce, so it shows that each client's keep-alives are taken.
"""

from __future__ import annotations

import itertools
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path
from typing import Callable, NamedTuple

from .rtsp_reader import rtsp_port
from .served import Served
from .trial import Trial, require, until

FPS, WIDTH, HEIGHT, SAMPLE_RATE = 10, 64, 48, 8000
PICTURE_BYTES = WIDTH * HEIGHT * 3 // 2
# A player may hold this many seconds in its buffers.
MAX_BUFFERED = 3
OPENCV = """
import cv2, os, sys
os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "rtsp_transport;" + sys.argv[2]
stream, file = cv2.VideoCapture(sys.argv[1], cv2.CAP_FFMPEG), open(sys.argv[3], "wb", 0)
while True: file.write(cv2.cvtColor(stream.read()[1], cv2.COLOR_BGR2YUV_I420).tobytes())
"""


class Case(NamedTuple):
    """One player's stream, and the files in which it writes raw pictures and, if they are wanted, 8-bit samples."""

    url: str
    transport: str
    pictures: Path
    sound: Path | None


def start(trial: Trial, case: Case, *command: str) -> None:
    with case.pictures.with_suffix(".log").open("ab") as log:
        process = subprocess.Popen(command, cwd=trial.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    trial.cleanup.callback(process.wait)
    trial.cleanup.callback(process.kill)


def ffmpeg(trial: Trial, case: Case) -> None:
    command = f"ffmpeg -v error -rtsp_transport {case.transport} -i {case.url} -vsync passthrough"
    command += f" -enc_time_base 1:90000 -flush_packets 1 -f rawvideo {case.pictures}"
    start(trial, case, *(command + (f" -flush_packets 1 -f s8 {case.sound}" if case.sound else "")).split())


def gstreamer(trial: Trial, case: Case) -> None:
    sink = "filesink async=false buffer-mode=unbuffered location"
    command = f"gst-launch-1.0 -q rtspsrc location={case.url} protocols={case.transport} latency=200 name=source"
    command += f" source. ! rtph264depay ! avdec_h264 ! video/x-raw,format=I420 ! {sink}={case.pictures}"
    sound = f" source. ! rtpmp4gdepay ! avdec_aac ! audioconvert ! audio/x-raw,format=S8 ! {sink}={case.sound}"
    start(trial, case, *(command + (sound if case.sound else "")).split())


def opencv(trial: Trial, case: Case) -> None:
    start(trial, case, "/usr/bin/python3", "-c", OPENCV, case.url, case.transport, str(case.pictures))


def mediamtx_program() -> str | None:
    return shutil.which(os.environ.get("WARPLINE_TEST_MEDIAMTX", "mediamtx"))


def mediamtx(trial: Trial, case: Case) -> None:
    """Has MediaMTX pull the stream, and ffmpeg read it from there."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    settings = case.pictures.with_suffix(".yml")
    settings.write_text(
        f"rtspAddress: {address}\nrtspTransports: [tcp]\nrtmp: no\nhls: no\nwebrtc: no\nsrt: no\n"
        f"paths: {{a: {{source: '{case.url}', rtspTransport: {case.transport}}}}}\n"
    )
    start(trial, case, str(mediamtx_program()), str(settings))
    until("MediaMTX has the stream", lambda: "(H264" in case.pictures.with_suffix(".log").read_text())
    ffmpeg(trial, case._replace(url=f"rtsp://{address}/a", transport="tcp"))


def installed_players(trial: Trial) -> list[Callable[[Trial, Case], None]]:
    has_opencv = shutil.which("/usr/bin/python3") and trial.run("/usr/bin/python3", "-c", "import cv2").returncode == 0
    found = {ffmpeg: True, gstreamer: shutil.which("gst-launch-1.0"), opencv: has_opencv, mediamtx: mediamtx_program()}
    trial.skips += [f"{player.__name__} is missing" for player, is_found in found.items() if not is_found]
    return [player for player, is_found in found.items() if is_found]


def seconds_written(case: Case) -> list[float]:
    rates = [(case.pictures, PICTURE_BYTES * FPS), (case.sound, SAMPLE_RATE)]
    return [file.stat().st_size / rate if file.exists() else 0 for file, rate in rates if file]


def run(trial: Trial) -> None:
    trial.need("ffmpeg")
    sources = f"-f lavfi -i testsrc2=s={WIDTH}x{HEIGHT}:r={FPS} -f lavfi -i sine=r={SAMPLE_RATE}"
    trial.run(*f"ffmpeg {sources} -t 6.4 -pix_fmt yuv420p a.mp4".split())
    (trial.folder / "token").write_text("secret")
    players, servers, cases = installed_players(trial), [], []
    for login, audio in itertools.product(["", "anybody:secret@"], ["off", "on"]):
        view = ["--lens=pinhole,fov=90", "--view=projection=source", "--backend=cpu", f"--audio={audio}"]
        served = Served(trial, "-ia.mp4", "--loop", *view, "--rtsp-listen=0", *["--token-file=token"] * bool(login))
        servers.append(served)
        for player, transport in itertools.product(players, ["tcp", "udp"]):
            name = trial.folder / f"{player.__name__}-{transport}-{'password' if login else 'open'}-sound-{audio}"
            sound = name.with_suffix(".s8") if audio == "on" and player is not opencv else None
            cases.append(Case(f"rtsp://{login}127.0.0.1:{rtsp_port(served)}/view1", transport, name, sound))
            player(trial, cases[-1])
    until("every player plays", lambda: all(min(seconds_written(case)) > 2 for case in cases), 60)
    before = [seconds_written(case) for case in cases]
    time.sleep(trial.amount)
    played = [min(new - old for old, new in zip(start, seconds_written(case))) for start, case in zip(before, cases)]
    trial.figure("players; sessions", f"{', '.join(player.__name__ for player in players)}; {len(cases)}")
    trial.figure("the least that one has played", f"{min(played):.1f} s in {trial.amount} s")
    for case, seconds in zip(cases, played):
        require(seconds > trial.amount * 0.98 - MAX_BUFFERED, f"{case.pictures.name} has played only {seconds:.1f} s")
    for served in servers:
        metrics = served.ask("GET", "/metrics?token=secret").decode()
        require("warpline_rtsp_server_timeouts_total 0\n" in metrics, "a session has timed out")
        served.stop()
