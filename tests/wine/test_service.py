# mypy: allow-untyped-decorators
"""The service: its page and streams, network cameras, and the ways in which it ends."""

import contextlib
import http.server
import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from .rig import (
    EXE,
    GREEN,
    PYTHON,
    REPO,
    SMALL_VIEW,
    TIMEOUT,
    Running,
    Windows,
    assert_green,
    eventually,
    ffmpeg,
    pictures,
)

CAMERA = "rtsp://me:hunter2@127.0.0.1:9554/cam"
RECORD = ["run", "-i", "demo,size=128x128", "--view=size=96x64", "--fps=10", "--listen=0", "-o", "a.mp4"]


@pytest.fixture(scope="module")
def rtsp_camera(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    folder = tmp_path_factory.mktemp("camera")
    users = "[{user: me, pass: hunter2, permissions: [{action: publish}, {action: read}]}]"
    only_rtsp = "rtspTransports: [tcp]\nrtmp: no\nhls: no\nwebrtc: no\nsrt: no\npaths: {cam: {}}\n"
    (folder / "mediamtx.yml").write_text(f"rtspAddress: 127.0.0.1:9554\nauthInternalUsers: {users}\n{only_rtsp}")
    source = f"-re -f lavfi -i color=0x{bytes(GREEN).hex()}:s=128x128:r=10 -c:v libx264 -tune zerolatency -g 10"
    commands = {
        "listener opened": [os.environ["WARPLINE_TEST_MEDIAMTX"]],
        "is publishing": f"ffmpeg -v error -nostdin {source} -rtsp_transport tcp -f rtsp {CAMERA}".split(),
    }
    with contextlib.ExitStack() as cleanup, (folder / "log").open("wb") as log:
        for words, command in commands.items():
            process = cleanup.enter_context(subprocess.Popen(command, cwd=folder, stdout=log))
            cleanup.callback(process.kill)
            Running(process, folder / "log").wait_for(words)
        yield CAMERA


@pytest.fixture(scope="module")
def http_camera() -> Iterator[str]:
    jpeg = ffmpeg(f"-f lavfi -i color=0x{bytes(GREEN).hex()}:s=128x128 -frames:v 1 -f mjpeg -")

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            with contextlib.suppress(OSError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=b\r\n\r\n")
                while True:
                    self.wfile.write(b"--b\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg))
                    time.sleep(0.1)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/video"
        server.shutdown()


def test_with_no_arguments_it_serves_the_page_and_the_demo(windows: Windows) -> None:
    windows.install_ffmpeg()
    service = windows.start()
    assert service.fetch("/") == (REPO / "src/server/page/index.html").read_bytes()
    size = json.loads(service.fetch("/api/views/view1"))["size"]
    [picture] = pictures("rtsp://127.0.0.1:8554/view1", size, "-rtsp_transport tcp -probesize 32", limit=1)
    assert len(set(picture)) > 200
    assert b"warpline_" in service.fetch("/metrics")
    assert service.press_ctrl_c() == 0


@pytest.mark.parametrize("camera", ["rtsp_camera", "http_camera"])
def test_a_network_camera_is_served(
    windows: Windows, backend: str, camera: str, request: pytest.FixtureRequest
) -> None:
    url = request.getfixturevalue(camera)
    service = windows.start("run", "-i", url, *SMALL_VIEW, "--rtsp-listen=8554")
    eventually("frames", lambda: json.loads(service.fetch("/state"))["warpline"]["online"])
    (windows.folder / "a.jpg").write_bytes(service.fetch("/views/door/snapshot.jpg"))
    assert_green(pictures(windows.folder / "a.jpg"))
    for transport in ("tcp", "udp"):
        assert_green(pictures("rtsp://127.0.0.1:8554/door", options=f"-rtsp_transport {transport}", limit=10))
    assert_green(pictures("http://127.0.0.1:8080/views/door/stream", options="-f mpjpeg", limit=3))
    assert service.press_ctrl_c() == 0
    log = service.log.read_text()
    assert f"backend {backend}" in log and "hunter2" not in log
    assert ("NVDEC" in log) == (backend == "cuda" and url == CAMERA)


def test_a_second_service_waits_for_the_port(windows: Windows) -> None:
    arguments = ["run", "-i", "demo,size=64x64", "--listen=8080"]
    first = windows.start(*arguments)
    first.fetch("/")
    second = windows.start(*arguments)
    second.wait_for("another program has the port")
    assert first.press_ctrl_c() == 0 and second.fetch("/")


def ffmpeg_children() -> list[Path]:
    """Lists the ffmpeg.exe processes in the tests' own network namespace."""
    found, namespace = [], Path("/proc/self/ns/net").readlink()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_ours = (process / "ns/net").readlink() == namespace and "wine" in (process / "exe").readlink().name
            if is_ours and (process / "comm").read_text().startswith("ffmpeg"):
                found.append(process)
    return found


def start_recording(windows: Windows) -> tuple[Running, int]:
    """Returns a service half a second after it has written a fragment, and the frames that are then on the disk."""
    service, path = windows.start(*RECORD), windows.folder / "a.mp4"
    eventually("a fragment", lambda: path.exists() and path.read_bytes().count(b"moof") > 1)
    copy = path.with_name("copy.mp4")
    copy.write_bytes(path.read_bytes())
    time.sleep(0.5)
    return service, len(pictures(copy))


def test_ctrl_c_finishes_a_recording(windows: Windows, backend: str) -> None:
    service, before = start_recording(windows)
    assert service.press_ctrl_c() == 0
    assert len(pictures(windows.folder / "a.mp4")) > before and not ffmpeg_children()
    service.wait_for("done on")


def test_closing_the_console_finishes_a_recording(windows: Windows) -> None:
    windows.install_ffmpeg()
    service, before = start_recording(windows)
    windows.run(str(Path(__file__).with_name("close_console.py")), Path(EXE).name, program=f"{PYTHON}/python.exe")
    assert service.process.wait(TIMEOUT) == 0 and len(pictures(windows.folder / "a.mp4")) > before
    service.wait_for("done on")


def test_a_child_that_waits_for_a_camera_ends_when_the_service_is_killed(windows: Windows) -> None:
    windows.install_ffmpeg()
    # This child neither reads from us nor writes to us, so only its job can end it.
    with socket.create_server(("127.0.0.1", 0)) as camera:
        camera.settimeout(TIMEOUT)
        service = windows.start("run", "-i", f"rtmp://127.0.0.1:{camera.getsockname()[1]}/live/cam,timeout=600")
        with camera.accept()[0]:
            assert ffmpeg_children()
            service.process.kill()
            eventually("the child's end", lambda: not ffmpeg_children())


def test_labels_show_the_time_zone_of_windows(windows: Windows) -> None:
    windows.make_clip("a.mp4", "-c:v libx264 -metadata creation_time=2026-07-01T12:00:00Z")
    windows.install_ffmpeg()

    def labelled(label: str, *launcher: str) -> list[bytes]:
        arguments = ["run", "-i", "a.mp4", "--frames=1", f"--view=size=640x360,label='{label}'", "-o", "a.png"]
        windows.run(*launcher, *arguments, program=f"{PYTHON}/python.exe" if launcher else EXE)
        return pictures(windows.folder / "a.png", "640x360")

    # Wine takes Windows' zone from TZ. Python then hides that variable from warpline.
    windows.variables["TZ"] = "Asia/Tokyo"
    without_tz = "import os, subprocess, sys; del os.environ['TZ']; sys.exit(subprocess.call(sys.argv[1:]))"
    assert labelled("{time}") == labelled("{time}", "-c", without_tz, EXE) == labelled("2026-07-01 21:00:00 +09:00")
