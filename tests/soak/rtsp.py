"""Loses an H.264 camera on RTSP again and again while a recorder plays and steers, and checks that nothing grows."""

from __future__ import annotations

from . import integrity, leaks, recorder
from .recorder import Recorder
from .rtsp_camera import FAULTS, RtspCamera
from .served import Served
from .trial import LENS, Trial, require, until

# These seconds allow for the longest reconnect backoff, 5 s, and for a decoder to start.
RECOVERY_TIMEOUT = 30


def await_frames(clients: Recorder, camera: RtspCamera, session: int) -> None:
    until("the camera is back", lambda: camera.sessions >= session, RECOVERY_TIMEOUT)
    frames, pictures = clients.served.count("frames_total") + 10, clients.pictures() + 10
    until("frames come", lambda: clients.served.count("frames_total") >= frames, RECOVERY_TIMEOUT)
    until("the readers get pictures", lambda: clients.pictures() >= pictures, RECOVERY_TIMEOUT)


def run(trial: Trial) -> None:
    trial.prefer_simulator()
    camera = recorder.h264_camera(trial, "160x160")
    served = Served(trial, f"-i{camera.url},timeout=1", LENS, *recorder.views(64, 48), "-orecorded/{view}-{n}.mp4")
    until("frames come", served.is_online, RECOVERY_TIMEOUT)
    clients, watch = Recorder(trial, served), leaks.Watch(trial, served.pid)
    for loss in range(trial.amount):
        await_frames(clients, camera, loss + 1)
        watch.sample(served.count("frames_total"))
        camera.fault = trial.random.choice(FAULTS)
    await_frames(clients, camera, trial.amount + 1)
    clients.stop()
    served.stop()
    segments = integrity.visible(trial.folder / "recorded")
    for path in segments:
        integrity.check(trial, path)
    log = served.log()
    trial.figure("sessions; decoder", f"{camera.sessions}; {'NVDEC' if 'by NVDEC' in log else 'a child'}")
    trial.figure("ONVIF moves; whole segments", f"{clients.moves}; {len(segments)}")
    require(log.count("\n") < 30 + trial.amount / 10, "the log floods")
    # The simulator's decoder lives in the same process, and its buffers come and go with each session.
    watch.check(leaks.ALLOCATOR_SLACK * (2 if trial.simulator else 1))
