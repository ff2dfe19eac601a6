"""Tests `open` on clips and on mock cameras on loopback."""

import contextlib
import copy
import ctypes
import io
import logging
import os
import pathlib
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from cases import DRIVER, IS_WINDOWS, needs_unix

import warpline as wl

LENS = "equidistant,fov=180"
VIEWS = {"door": dict(yaw=30, size=(48, 32)), "all": dict(projection="source")}
JPEG = (pathlib.Path(__file__).parents[2] / "tests/seeds/jpeg/420.jpg").read_bytes()
FRAMES = np.random.default_rng(2).integers(0, 256, (40, 64, 64), np.uint8)


@pytest.fixture
def clip(tmp_path):
    path = tmp_path / "clip.y4m"
    frames = b"".join(b"FRAME\n" + frame.tobytes() for frame in FRAMES)
    path.write_bytes(b"YUV4MPEG2 W64 H64 F25:1 Cmono XCOLORRANGE=FULL\n" + frames)
    return path


@contextlib.contextmanager
def camera(*sessions):
    """Serves MJPEG, and hangs up after each session's number of frames. After the last, it accepts and says nothing."""

    def serve():
        with contextlib.suppress(OSError):
            for count in sessions:
                with server.accept()[0] as client:
                    client.recv(4096)
                    client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=b\r\n\r\n")
                    for _ in range(count):
                        client.sendall(b"--b\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(JPEG), JPEG))
                        time.sleep(0.01)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}/video,timeout=600"


def python(code, *arguments):
    code = "import sys, os, signal, threading, warpline as wl\n" + code
    command, environment = [sys.executable, "-c", code, *map(str, arguments)], {**os.environ, "WARPLINE_BACKEND": "cpu"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, text=True, env=environment, **pipes)


@pytest.mark.parametrize("device", [False, True])
def test_a_file_gives_every_frame_and_each_stays_as_it_was(clip, target, device):
    with wl.open(clip, lens=LENS, views=VIEWS, device=device, target=target) as stream:
        frames = list(stream)
        assert stream.read() is None and not stream.is_live
    assert [(frame.index, frame.skipped, frame.wall_time) for frame in frames] == [(i, 0, None) for i in range(40)]
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(40) / 25)
    door = frames[0]["door"]
    assert list(frames[0]) == ["door", "all"] and (door.shape, door.dtype) == ((32, 48, 3), np.uint8)
    assert isinstance(door, wl.DeviceArray if device else np.ndarray) and (not device or door.device.startswith(target))
    assert device or door.flags.writeable
    with pytest.raises(KeyError, match="the views are door, all"):
        frames[0]["desk"]
    np.testing.assert_array_equal([np.asarray(frame["all"]) for frame in frames], np.stack([FRAMES] * 3, axis=3))


def test_pytorch_keeps_device_frames_with_no_copy_while_later_ones_come(clip, gpu):
    torch = pytest.importorskip("torch")
    kept = []
    for frame in wl.open(clip, lens=LENS, views=VIEWS, device=True, target="cuda"):
        tensor = torch.from_dlpack(frame["all"])
        assert tensor.data_ptr() == frame["all"].__cuda_array_interface__["data"][0]
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(2_000_000)
            kept.append(tensor if frame.index % 2 else tensor.clone())
    torch.cuda.synchronize()
    np.testing.assert_array_equal(torch.stack(kept).cpu().numpy()[..., 1], FRAMES)


def test_nvdec_gives_the_frames_that_opencv_decodes(gpu):
    cv2 = pytest.importorskip("cv2")
    try:
        ctypes.CDLL("nvcuvid.dll" if IS_WINDOWS else "libnvcuvid.so.1")
    except OSError:
        pytest.skip("this GPU has no NVDEC")
    path = pathlib.Path(__file__).with_name("b-frames.mp4")
    frames = list(wl.open(f"{path},decoder=nvdec", lens=LENS, views=VIEWS, device=True, target="cuda"))
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(8) / 25)
    theirs = cv2.VideoCapture(str(path))
    expected = np.array([theirs.read()[1][..., ::-1] for _ in frames], float)
    for frame in frames:
        differences = np.abs(expected - np.asarray(frame["all"])).mean(axis=(1, 2, 3))
        assert differences.argmin() == frame.index and differences.min() < 2.5


def test_steering_changes_the_next_frame_and_locate_follows_it(clip, target):
    def second_frame(**keys):
        return list(wl.open(clip, lens=LENS, views={"door": dict(size=(48, 32), **keys)}, target=target))[1]["door"]

    stream = wl.open(str(clip), lens=wl.Lens(LENS), views={"door": dict(yaw=30, fov=50, size="48x32")}, target=target)
    assert stream.locate("door", 23.5, 15.5).yaw == pytest.approx(30)
    first = next(stream)
    stream.steer("door", yaw=np.float32(-20), fov=None)
    with pytest.raises(ValueError, match="fov"):
        stream.steer("door", yaw=0, fov=500)
    assert first.index == 0 and first.locate("door", [23.5], [15.5]).yaw == pytest.approx([30])
    assert stream.locate("door", 3, 4) == wl.locate(3, 4, lens=LENS, frame_size=(64, 64), yaw=-20, size=(48, 32))
    np.testing.assert_array_equal(next(stream)["door"], second_frame(yaw=-20))


def test_the_demo_has_its_own_lens_and_a_default_view():
    with wl.open("demo,size=64x64", target="cpu") as stream:
        frame = next(stream)
    assert stream.is_live and list(frame) == ["view1"] and frame["view1"].std() > 5


def test_a_formula_takes_its_parameters_as_a_dict(clip):
    view = dict(projection="source", color="param level = 0; level", param=dict(level=1), antialias=np.False_)
    assert (next(wl.open(clip, lens=LENS, views={"a": view}, target="cpu"))["a"] == 255).all()


def test_a_doubtful_formula_is_logged_when_it_is_new(clip, caplog):
    with wl.open(clip, lens=LENS, views={"a": dict(size=(8, 8), color="luma > 128")}, target="cpu") as stream:
        stream.steer("a", yaw=10)
        assert caplog.text.count("not to 255") == 1
        stream.steer("a", color="(x | y)/w")
        assert "bitor" in caplog.text


def test_a_pickled_frame_keeps_its_pictures_and_times(clip):
    frame = list(wl.open(clip, lens=LENS, views=VIEWS, target="cpu"))[3]
    other = pickle.loads(pickle.dumps(frame))
    assert (other.index, other.skipped, other.time, list(other)) == (3, 0, frame.time, ["door", "all"])
    np.testing.assert_array_equal(other["door"], frame["door"])
    assert copy.copy(frame).locate("door", 1, 2) == frame.locate("door", 1, 2)
    with pytest.raises(ValueError, match="pickled"):
        other.locate("door", 1, 2)


def test_a_stream_leaves_the_current_cuda_context_alone(clip, gpu):
    cuda, own, current = ctypes.CDLL(DRIVER), ctypes.c_void_p(), ctypes.c_void_p()
    if not hasattr(cuda, "cuCtxCreate_v2"):
        pytest.skip("this driver has only the primary context")

    def is_current():
        return cuda.cuCtxGetCurrent(ctypes.byref(current)) == 0 and current.value == own.value

    assert cuda.cuCtxCreate_v2(ctypes.byref(own), 0, 0) == 0
    try:
        with wl.open(clip, lens=LENS, views=VIEWS, target="cuda") as stream:
            frame = next(stream)
            assert is_current()
        assert is_current()
        del frame
        assert is_current()
    finally:
        cuda.cuCtxDestroy_v2(own)


def test_a_camera_skips_to_its_newest_frame_reconnects_and_times_out(caplog, target):
    with camera(30, 30) as url, wl.open(url, lens=LENS, views=VIEWS, target=target) as stream:
        frames = [stream.read(60)]
        while frames[-1].index < 45:
            time.sleep(0.2)
            frames.append(stream.read(60))
        assert len(frames) < 20 and sum(1 + frame.skipped for frame in frames) == frames[-1].index + 1
        assert abs(frames[-1].wall_time - time.time()) < 60
        with pytest.raises(TimeoutError):
            while True:
                stream.read(timeout=0.2)
    assert any(record.levelno == logging.WARNING and "Trying again" in record.message for record in caplog.records)


def test_another_thread_can_steer_and_close_while_one_waits():
    def steer_and_close():
        for yaw in range(20):
            time.sleep(0.01)
            stream.steer("door", yaw=yaw)
        stream.close()

    with camera() as url:
        stream = wl.open(url, lens=LENS, views=VIEWS, target="cpu")
        threading.Thread(target=steer_and_close).start()
        # Each call waits for a twentieth of a second at most, unless the reader keeps it from its turn.
        assert stream.read(5) is None
        with pytest.raises(ValueError, match="closed"):
            stream.steer("door", yaw=2)


def test_each_fault_raises_the_usual_exception(clip, tmp_path):
    (tmp_path / "junk.jpg").write_text("no picture")
    with camera(0) as url:
        for source, keywords, error, words in [
            (tmp_path / "absent.mp4", {}, FileNotFoundError, "absent.mp4"),
            (pathlib.Path("demo"), {}, FileNotFoundError, "demo"),
            (tmp_path / "junk.jpg", {}, wl.WarplineError, "junk.jpg"),
            (url, {}, wl.WarplineError, "127.0.0.1"),
            (io.BytesIO(), {}, TypeError, "path"),
            (clip, dict(lens="absent.yaml"), FileNotFoundError, "absent.yaml"),
            (clip, dict(mount="roof"), ValueError, "ceiling"),
            (clip, dict(views=["door"]), TypeError, "views"),
            (clip, dict(views={"door": dict(ptich=1)}), ValueError, "view door.*pitch"),
            (clip, dict(views={"door": dict(size=(99999, 9))}), ValueError, "too large"),
            (clip, dict(device="cuda"), TypeError, "target"),
            (clip, dict(target="cuda:999"), wl.NoGpuError, "GPU"),
        ]:
            with pytest.raises(error, match=words):
                wl.open(source, **{"target": "cpu", **keywords}).read(60)


@pytest.mark.parametrize(
    "call", ["next(wl.open(sys.argv[1], lens='equidistant,fov=180'))", "wl.calibrate(sys.argv[1])"]
)
def test_ctrl_c_interrupts_a_wait_for_a_dead_camera(call):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        code = "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        if IS_WINDOWS:
            # Ctrl-C cannot be sent to one process, so the child raises it when its input ends.
            code += "threading.Thread(target=lambda: (os.read(0, 1), signal.raise_signal(signal.SIGINT))).start()\n"
        child = python(code + call, f"http://127.0.0.1:{server.getsockname()[1]}/video,timeout=600")
        with server.accept()[0]:
            if not IS_WINDOWS:
                child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=10)[1].endswith("KeyboardInterrupt\n")


@needs_unix
def test_the_interpreter_exits_quietly_with_streams_open_even_after_a_fork():
    code = """
stream = wl.open("demo,size=64x64", views={"a": dict(size=(8, 8))})
frame = next(stream)
if os.fork() == 0:
    try:
        next(stream)
    except wl.WarplineError:
        print(next(wl.open("demo,size=64x64", views={"a": dict(size=(8, 8))}))["a"].shape)
    sys.exit()
print(os.wait()[1])
threading.Thread(target=lambda: all(True for _ in stream), daemon=True).start()
"""
    child = python("import warnings; warnings.simplefilter('ignore', DeprecationWarning)" + code)
    assert (child.communicate(timeout=60), child.returncode) == (("(8, 8, 3)\n0\n", ""), 0)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
@needs_unix
def test_a_file_ends_while_a_forked_process_lives(tmp_path):
    footage = (pathlib.Path(__file__).parents[2] / "tests/seeds/annex-b/b-frames.h264").read_bytes()
    # The decoder's input must still be open at the fork, so the file is larger than the buffers on its way.
    (tmp_path / "a.h264").write_bytes(footage * (150_000 // len(footage) + 1))
    code = """
stream = wl.open(sys.argv[1], lens="equidistant,fov=180", views={"a": dict(size=(8, 8))})
stream.read(60)
reader, writer = os.pipe()
if os.fork() == 0:
    os.close(writer)
    os.read(reader, 1)
    os._exit(0)
while stream.read(20) is not None:
    pass
print("ended")
"""
    output, errors = python(code, tmp_path / "a.h264").communicate(timeout=120)
    assert output == "ended\n", errors


@needs_unix
def test_a_decoder_that_dies_is_an_error_even_where_sigpipe_is_fatal(tmp_path):
    (tmp_path / "ffmpeg").write_text("#!/bin/sh\nexec <&-\n/bin/sleep 0.3\nexit 1\n")
    (tmp_path / "ffmpeg").chmod(0o755)
    footage = pathlib.Path(__file__).parents[2] / "tests/seeds/annex-b/b-frames.h264"
    (tmp_path / "a.h264").write_bytes(footage.read_bytes() * 3000)
    code = """
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.environ["PATH"] = sys.argv[1]
list(wl.open(sys.argv[1] + "/a.h264", lens="equidistant,fov=180"))
"""
    child = python(code, tmp_path)
    assert "WarplineError" in child.communicate(timeout=60)[1] and child.returncode == 1
