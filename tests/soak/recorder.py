"""The two ends of the H.264 route: a camera that speaks RTSP, and a recorder that plays and steers the views."""

from __future__ import annotations

import http.client
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from . import onvif
from .rtsp_camera import RtspCamera
from .rtsp_reader import RtspReader, rtsp_port
from .served import Served
from .trial import Failed, Trial, require

FPS = 30
CLIP = "camera.h264"
# The first view keeps its aim, and the recorder steers the second.
STILL, STEERED = "door", "desk"
KEEP_ALIVE_SECONDS = 20


def h264_camera(trial: Trial, size: str, frames: int = FPS) -> RtspCamera:
    """Starts a camera that plays a clip of so many frames without end. The clip is also saved as `CLIP`."""
    trial.need("ffmpeg")
    source = f"-f lavfi -i testsrc2=s={size}:r={FPS} -frames:v {frames}"
    done = trial.run(*f"ffmpeg -v error {source} -pix_fmt yuv420p -preset veryfast -bf 0 -aud 1 {CLIP}".split())
    require(done.returncode == 0, f"ffmpeg cannot make the camera's clip: {done.stderr.decode()}")
    return RtspCamera((trial.folder / CLIP).read_bytes(), FPS)


def views(width: int, height: int) -> list[str]:
    """Returns the settings that a `Recorder` needs."""
    size, sub = f"size={width}x{height}", f"sub={width // 4 * 2}x{height // 4 * 2}"
    steered = f"--view=name={STEERED},{size},label={{view}} {{time}}"
    return [f"--view=name={STILL},{size},{sub}", steered, "--rtsp-listen=0"]


class Recorder:
    """Plays three streams without a break, while other readers come and go, and keeps one view moving."""

    def __init__(self, trial: Trial, served: Served) -> None:
        self.served, self.port, self.random = served, rtsp_port(served), Random(trial.random.random())
        self.moves = self.visits = 0
        self.over_udp = RtspReader(self.port, f"{STILL}/sub", "udp")
        self.over_tcp = [RtspReader(self.port, view, "tcp") for view in (STILL, STEERED)]
        self.stopping, pool = threading.Event(), ThreadPoolExecutor(2)
        self.tasks = [pool.submit(self._play), pool.submit(self._steer)]
        pool.shutdown(wait=False)
        trial.cleanup.callback(self.stopping.set)

    def pictures(self) -> int:
        """Returns the fewest pictures that a reader over TCP has got, and fails if anything has gone wrong."""
        self.served.require_running()
        for task in self.tasks:
            if task.done():
                task.result()
        require(not any(reader.missing_packets for reader in self.over_tcp), "packets are missing over TCP")
        return min(reader.pictures for reader in self.over_tcp)

    def stop(self) -> None:
        self.pictures()
        self.stopping.set()
        for task in self.tasks:
            task.result()
        require(self.over_udp.pictures and self.moves and self.visits, "the recorder has not been served")

    def abandon(self) -> None:
        """Ends the recorder of a service that was killed, whose connections are bound to have failed."""
        self.stopping.set()
        for task in self.tasks:
            error = task.exception()
            require(isinstance(error, (type(None), OSError, http.client.HTTPException, Failed)), repr(error))

    def _play(self) -> None:
        readers = {reader.media: reader for reader in (*self.over_tcp, self.over_udp)}
        while not self.stopping.is_set():
            for ready in select.select(list(readers), [], [], 0.1)[0]:
                readers[ready].read()
            # Reading in batches leaves the interpreter to the camera's thread.
            time.sleep(0.002)
        for reader in readers.values():
            reader.close()

    def _steer(self) -> None:
        events, kept_alive = onvif.PullPoint(self.served), time.monotonic()
        while not self.stopping.is_set():
            onvif.move(self.served, STEERED, self.random)
            events.pull()
            self.moves += 1
            visitor = RtspReader(self.port, self.random.choice([STILL, STEERED]), "tcp")
            self.stopping.wait(self.random.uniform(0, 0.2))
            visitor.close()
            self.visits += 1
            if time.monotonic() - kept_alive > KEEP_ALIVE_SECONDS:
                self.over_udp.ask("GET_PARAMETER")
                kept_alive = time.monotonic()
            self.stopping.wait(0.1)
