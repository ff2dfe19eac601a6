# mypy: allow-untyped-decorators
"""The commands that run to an end, and what is refused on Windows."""

import json
import re
import subprocess

import pytest

from .rig import REPO, SMALL_VIEW, TIMEOUT, Windows, assert_green, difference, ffmpeg, on_z, pictures


def test_render_paints_a_formula_from_a_file_that_notepad_saved(windows: Windows) -> None:
    (windows.folder / "ramp.txt").write_bytes("a = x / 255\r\na\r\n".encode("utf-16"))
    windows.run("render", r"@D:\ramp.txt", "--size=256x2", "-o", r"D:\new\ramp.png")
    assert pictures(windows.folder / "new/ramp.png", "256x2") == [bytes(x for x in range(256) for _ in "rgb") * 2]


def test_the_deepest_formula_does_not_overflow_the_stack(windows: Windows) -> None:
    assert "deep" in windows.run("render", "sin(" * 2000 + "x" + ")" * 2000, "--size=8x8", "-o", "a.png", status=2)


def test_the_gpu_and_the_cpu_make_the_same_view(windows: Windows) -> None:
    view = ["-i", "demo,size=256x256", "--frames=1", "--view=yaw=20,size=96x64", "-o"]
    assert "backend cpu" in windows.run("run", *view, "cpu.png")
    windows.install_driver()
    assert "backend cuda" in windows.run("run", *view, "cuda.png")
    [cpu], [cuda] = (pictures(windows.folder / name) for name in ("cpu.png", "cuda.png"))
    assert len(set(cpu)) > 100 and difference(cpu, cuda) < 2


@pytest.mark.parametrize("name", ["a.mp4", "a.h265"])
def test_a_clip_becomes_h264_with_either_ffmpeg_or_the_driver_alone(windows: Windows, backend: str, name: str) -> None:
    windows.make_clip(name, "-c:v libx264" if name == "a.mp4" else "-c:v libx265 -x265-params log-level=none")
    log = windows.run("run", "-i", rf"D:\{name}", *SMALL_VIEW, "-o", r"D:\out\{view}.mp4")
    assert f"backend {backend}" in log and ("NVDEC" if backend == "cuda" else "ffmpeg") in log
    frames = pictures(windows.folder / "out/door.mp4")
    assert len(frames) == 10
    assert_green(frames)


def test_ffmpeg_reads_other_containers_and_converts_their_sound(windows: Windows) -> None:
    windows.make_clip("a %d.mkv", "-f lavfi -i sine=d=1 -c:v libx264 -c:a flac")
    assert "winget install" in windows.run("run", "-i", "a %d.mkv", *SMALL_VIEW, "-o", "a.mp4", status=1)
    windows.install_ffmpeg()
    windows.run("run", "-i", "a %d.mkv", *SMALL_VIEW, "-o", "a.mp4")
    assert len(pictures(windows.folder / "a.mp4")) == 10
    assert max(ffmpeg("-i", windows.folder / "a.mp4", "-vn -f u8 -")) > 135


def test_video_goes_through_pipes_unchanged(windows: Windows) -> None:
    windows.make_clip("a.y4m", "-pix_fmt yuv420p")
    running = windows.start(
        "run", "-i", "-", *SMALL_VIEW, "-o", "-,format=y4m", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    output, _ = running.process.communicate((windows.folder / "a.y4m").read_bytes(), TIMEOUT)
    windows.run("run", "-i", "a.y4m", *SMALL_VIEW, "-o", "b.y4m", "-o", "NUL")
    assert output == (windows.folder / "b.y4m").read_bytes() and output.count(b"FRAME\n") == 10


def test_lens_reads_a_calibration_on_a_share(windows: Windows) -> None:
    (windows.folder / "lens").write_bytes((REPO / "tests/seeds/calibrations/ros.yaml").read_bytes())
    assert "fx=" in windows.run("lens", r"\\nas\video\lens")
    assert "cannot be read" in windows.run("lens", r"D:\absent\lens", status=2)


def test_calibrate_finds_the_lens_that_ffmpeg_has_imitated(windows: Windows) -> None:
    windows.run("board", "-o", r"D:\board.png")
    (windows.folder / "photos").mkdir()
    for number, (yaw, pitch) in enumerate([(0, 0), (35, 0), (-35, 5), (0, 35), (5, -35), (30, 30), (-30, -30)]):
        flat = "scale=1188:840,v360=flat:fisheye:ih_fov=70.53:iv_fov=53.13"
        filters = f"{flat}:h_fov=180:v_fov=180:w=800:h=800:yaw={yaw}:pitch={pitch}:roll={9 * number}"
        ffmpeg("-i", windows.folder / "board.png", f"-vf {filters}", windows.folder / f"photos/{number}.png")
    windows.run("calibrate", r"D:\photos\*.png", "--board=9x6", "-o", r"D:\lens.yaml")
    focal_length = re.search(r"fx=([\d.]+)", windows.run("lens", r"D:\lens.yaml"))
    assert focal_length and float(focal_length[1]) == pytest.approx(800 / 3.14159, rel=0.02)


@pytest.mark.parametrize(
    "arguments",
    [
        "run -i /dev/video0",
        "run -i csi://0",
        "run -i gst:videotestsrc",
        "run -i demo,size=64x64 --view=size=256x256 --frames=1 --encoder=jetson -o a.mp4",
        "cameras",
        "accept",
        "doctor --root=D:\\",
    ],
)
def test_what_needs_linux_says_so(windows: Windows, arguments: str) -> None:
    running = windows.start(*arguments.split())
    assert running.process.wait(TIMEOUT) in (1, 2) and "only on Linux" in running.log.read_text()


def doctor(windows: Windows, *flags: str, status: int = 0) -> dict[str, dict[str, str]]:
    report = json.JSONDecoder().raw_decode(windows.run("doctor", "--json", *flags, status=status))[0]
    assert not re.search(r"sudo|libnvidia|\bapt\b|dmesg|export |unset [A-Z]|/usr|\.so\b", json.dumps(report))
    return {check["name"]: check for section in report["sections"] for check in section["checks"]}


def test_doctor_names_what_to_install(windows: Windows) -> None:
    # A library in the working folder must not pass for the driver.
    (windows.folder / "nvcuda.dll").write_text("no library")
    checks = doctor(windows)
    assert checks["driver"]["status"] == "warn" and "nvidia.com/drivers" in checks["driver"]["fix"]
    assert "winget install" in checks["h264"]["fix"]
    windows.install_driver(("nvcuda.dll",))
    checks = doctor(windows)
    assert [checks[name]["status"] for name in ("picture", "gpu-encoder", "nvdec")] == ["ok", "ok", "warn"]
    windows.install_driver(("nvcuvid.dll",))
    assert doctor(windows)["nvdec"]["status"] == "ok"


@pytest.mark.parametrize(
    "fault, name",
    [("cuInit:999", "driver"), ("cuDeviceGet:999", "gpu"), ("cuInit:-2", "driver-hang"), ("cuInit:-3", "driver-crash")],
)
def test_doctor_outlives_a_faulty_driver(windows: Windows, fault: str, name: str) -> None:
    windows.install_driver()
    windows.variables["XAVIER_SIM_FAIL"] = fault
    assert doctor(windows, "--timeout=10", status=1)[name]["status"] == "fail"


def test_doctor_points_numba_at_the_installed_toolkit(windows: Windows) -> None:
    toolkit = "NVIDIA GPU Computing Toolkit/CUDA/v12.4"
    files = [f"{toolkit}/nvvm/bin/nvvm64_40_0.dll", f"{toolkit}/nvvm/libdevice/libdevice.10.bc"]
    for name in [*files, "env/Scripts/python.exe", "env/Lib/site-packages/numba-0.60.0.dist-info/METADATA"]:
        (windows.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (windows.folder / name).touch()
    home = on_z(windows.folder / toolkit)
    windows.variables.update(CUDA_PATH=home, CUDA_HOME=home + r"\bin", VIRTUAL_ENV=r"D:\env")
    checks = doctor(windows)
    assert "numba 0.60.0" in checks["python"]["detail"] and f"setx CUDA_HOME '{home}';" in checks["libnvvm"]["fix"]
    del windows.variables["CUDA_HOME"]
    assert "nvvm64_40_0.dll" in doctor(windows, r"--python=env\Scripts\python.exe")["libnvvm"]["detail"]
