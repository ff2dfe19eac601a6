"""Loses an H.264 camera on RTSP again and again while a recording runs, and checks that nothing grows."""

from __future__ import annotations

from . import integrity, leaks
from .rtsp_camera import FAULTS, RtspCamera
from .served import Served
from .trial import LENS, Trial, require, until

FPS = 30
# These seconds allow for the longest reconnect backoff, 5 s, and for a decoder to start.
RECOVERY_TIMEOUT = 30


def await_frames(served: Served, camera: RtspCamera, session: int) -> None:
    until("the camera is back", lambda: camera.sessions >= session, RECOVERY_TIMEOUT)
    wanted = served.count("frames_total") + 10
    until("frames come", lambda: served.count("frames_total") >= wanted, RECOVERY_TIMEOUT)


def run(trial: Trial) -> None:
    trial.need("ffmpeg")
    encode = f"ffmpeg -v error -f lavfi -i testsrc2=s=160x160:r={FPS}:d=1 -pix_fmt yuv420p -bf 0 -aud 1 -f h264 -"
    camera = RtspCamera(trial.run(*encode.split()).stdout, FPS, RECOVERY_TIMEOUT * FPS)
    # With no GPU and no simulator, ffmpeg decodes instead of NVDEC.
    if trial.simulator:
        trial.use_simulator()
    served = Served(trial, f"-i{camera.url},timeout=1", LENS, "--view=size=96x64", "-orecorded/{n}.mp4")
    samples = []
    for loss in range(trial.amount):
        await_frames(served, camera, loss + 1)
        samples.append(leaks.settled(served.pid, served.count("frames_total")))
        camera.fault = trial.random.choice(FAULTS)
    await_frames(served, camera, trial.amount + 1)
    served.stop()
    for path in integrity.visible(trial.folder / "recorded"):
        integrity.check(trial, path)
    log = served.log()
    trial.figure("sessions; decoder", f"{camera.sessions}; {'NVDEC' if 'by NVDEC' in log else 'a child'}")
    require(log.count("\n") < 30 + trial.amount / 10, "the log floods")
    # The simulator's decoder lives in the same process, and its buffers come and go with each session.
    leaks.check(trial, samples, leaks.ALLOCATOR_SLACK * (2 if trial.simulator else 1))
