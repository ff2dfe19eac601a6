"""Times a new RTSP reader's first picture, and then serves 100 readers, of which 20 read nothing."""

from __future__ import annotations

import select
import selectors
import statistics
import time

from . import leaks
from .rtsp_reader import RtspReader, rtsp_port
from .served import Served
from .trial import Trial, require, until

FPS = 30
TCP_READERS, UDP_READERS, STALLED_READERS = 60, 20, 20
# The server drops a reader that has stalled for 10 s, and another then takes its place.
ROUND_SECONDS = 12
MAX_MEMORY_GROWTH = 32 << 20


def first_picture(port: int, transport: str) -> float:
    """Returns the seconds from connecting until the first picture has come whole."""
    start, reader = time.monotonic(), RtspReader(port, "door", transport)
    while not reader.pictures:
        require(select.select([reader.media], [], [], 30)[0], "no picture comes")
        reader.read()
    reader.close()
    return time.monotonic() - start


def time_starts(trial: Trial, served: Served, port: int) -> None:
    def cold(transport: str) -> float:
        until("the encoder stops", lambda: served.count("encoders") == 0)
        return first_picture(port, transport)

    def spread(times: list[float]) -> str:
        return f"median {statistics.median(times) * 1e3:.0f} ms, worst {max(times) * 1e3:.0f} ms of {len(times)}"

    rounds = 2 if trial.quick else 20
    trial.figure("first picture of the first reader", f"{cold('tcp') * 1e3:.0f} ms")
    trial.figure("first picture with no encoder running", spread([cold("tcp") for _ in range(rounds)]))
    holder = RtspReader(port, "door", "udp")
    for transport in ("tcp", "udp"):
        times = []
        for _ in range(rounds):
            time.sleep(trial.random.random() / 4)
            times.append(first_picture(port, transport))
        trial.figure(f"first picture beside another reader, {transport}", spread(times))
        require(statistics.median(times) < 0.5, "a new reader waits too long for a running encoder's picture")
    holder.ask("TEARDOWN")
    holder.close()


class Audience:
    """The readers that keep reading."""

    def __init__(self) -> None:
        self.readers: list[RtspReader] = []
        self.selector = selectors.DefaultSelector()

    def add(self, reader: RtspReader) -> None:
        self.readers.append(reader)
        self.selector.register(reader.media, selectors.EVENT_READ, reader)
        self.read_for(0)

    def read_for(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while True:
            for key, _ in self.selector.select(0.05 if seconds else 0):
                key.data.read()
            if time.monotonic() >= end:
                return


def serve_a_crowd(trial: Trial, served: Served, port: int) -> None:
    audience, stalled = Audience(), []
    audience.add(RtspReader(port, "door", "tcp"))
    audience.read_for(1)
    alone = leaks.sample(served.pid, 0).memory
    for transport in ["tcp"] * (TCP_READERS - 1) + ["udp"] * UDP_READERS:
        audience.add(RtspReader(port, "door", transport))
    audience.read_for(1)

    def totals() -> list[float]:
        made = served.count("h264_latency_seconds_count")
        return [made, time.monotonic(), leaks.cpu_seconds(served.pid), served.count("rtsp_server_sent_bytes_total")]

    before, counts, memory = totals(), [reader.pictures for reader in audience.readers], []
    for second in range(trial.amount):
        if second % ROUND_SECONDS == 0:
            for _ in range(STALLED_READERS):
                stalled.append(RtspReader(port, "door", "tcp", receive_buffer=4096))
                audience.read_for(0)
            for reader in audience.readers[TCP_READERS:]:
                reader.ask("GET_PARAMETER")
        audience.read_for(1)
        memory.append(leaks.sample(served.pid, 0).memory)
    made, seconds, cpu, sent = (after - earlier for earlier, after in zip(before, totals()))
    fewest = min(reader.pictures - count for reader, count in zip(audience.readers, counts))
    missing = sum(reader.missing_packets for reader in audience.readers)

    def are_losses_counted() -> bool:
        audience.read_for(0.1)
        return served.count("rtsp_server_lost_pictures_total") > 0

    until("the stalled readers' losses are counted", are_losses_counted)
    lost, dropped = (served.count(f"rtsp_server_{name}_total") for name in ("lost_pictures", "stalled"))
    trial.figure("pictures encoded; fewest that a reader got", f"{made:.0f} in {seconds:.0f} s; {fewest}")
    trial.figure("packets that readers missed", missing)
    trial.figure("stalled readers; dropped; their lost pictures", f"{len(stalled)}; {dropped}; {lost}")
    trial.figure("sent; warpline's CPU", f"{sent * 8e-6 / seconds:.0f} Mbit/s; {cpu / seconds:.2f} cores")
    trial.figure("memory with one reader; most with 100", f"{alone / 1e6:.1f} MB; {max(memory) / 1e6:.1f} MB")
    require(served.count("encoders") == 1, "the readers do not share one encoder")
    require(fewest >= made - FPS / 2 and made > seconds * FPS / 4, "the stalled readers hold the others up")
    require(max(memory) - alone < MAX_MEMORY_GROWTH, "the readers take too much memory")
    for reader in audience.readers + stalled:
        reader.close()
    until("all sessions end", lambda: served.count("rtsp_server_sessions") + served.count("encoders") == 0)


def run(trial: Trial) -> None:
    trial.need("ffmpeg")
    size, bitrate = ("320x180", "1M") if trial.quick else ("1280x720", "2M")
    trial.run(*f"ffmpeg -f lavfi -i testsrc2=s={size}:r={FPS}:d=1,noise=alls=12:allf=t -pix_fmt yuv420p a.y4m".split())
    view = ["--lens=pinhole,fov=90", "--view=name=door,projection=source", f"--bitrate={bitrate}"]
    served = Served(trial, "-ia.y4m", "--loop", *view, "--rtsp-listen=0")
    port = rtsp_port(served)
    until("frames come", served.is_online)
    time.sleep(0 if trial.quick else 2)
    time_starts(trial, served, port)
    serve_a_crowd(trial, served, port)
    served.stop()
