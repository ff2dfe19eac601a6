"""A loopback RTSP camera that plays an H.264 stream in a loop. The benchmarks use it too."""

from __future__ import annotations

import contextlib
import re
import select
import socket
import struct
import sys
import threading
import time
from collections.abc import Iterator

DESCRIPTION = (
    "v=0\r\no=- 1 1 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
)
MAX_PAYLOAD = 1400
MAX_BURST = 3
START_CODE, DELIMITER = b"\0\0\1", b"\0\0\1\x09"
FAULTS = ("hangs up", "resets", "falls silent", "sends junk")


def payloads(picture: bytes) -> Iterator[bytes]:
    """Splits a picture's NAL units into RTP payloads, with fragmentation units for the long ones."""
    for nal in (part.rstrip(b"\0") for part in picture.split(START_CODE)[1:]):
        if len(nal) <= MAX_PAYLOAD:
            yield nal
            continue
        starts = range(1, len(nal), MAX_PAYLOAD)
        for start in starts:
            flags = (start == starts[0]) << 7 | (start == starts[-1]) << 6
            yield bytes([nal[0] & 0x60 | 28, flags | nal[0] & 0x1F]) + nal[start : start + MAX_PAYLOAD]


def answer(connection: socket.socket) -> str:
    """Answers the next request and returns it, or else nothing once the client has left."""
    request = b""
    while not request.endswith(b"\r\n\r\n"):
        if not (byte := connection.recv(1)):
            return ""
        request += byte
    body = DESCRIPTION if request.startswith(b"DESCRIBE") else ""
    sequence = int(re.findall(rb"CSeq: *(\d+)", request)[0])
    fields = "Content-Type: application/sdp\r\nSession: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1"
    connection.sendall(
        f"RTSP/1.0 200 OK\r\nCSeq: {sequence}\r\n{fields}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    )
    return request.decode()


class RtspCamera:
    """Serves Annex B H.264 that has access unit delimiters. Each session ends after `frames` pictures."""

    def __init__(self, stream: bytes, fps: float, frames: int = sys.maxsize) -> None:
        self.pictures = [list(payloads(picture)) for picture in stream.split(DELIMITER)[1:]]
        self.fps, self.frames = fps, frames
        # The pictures leave at this rate, whatever their timestamps say.
        self.pace = fps
        self.sessions = 0
        # Setting this to one of `FAULTS` ends the present session in that way.
        self.fault = ""
        # The moment at which each picture's last packet was about to be sent, by `time.perf_counter`.
        self.sent: list[float] = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"rtsp://127.0.0.1:{self.listener.getsockname()[1]}/camera"
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self) -> None:
        while True:
            with self.listener.accept()[0] as connection, contextlib.suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self.negotiate(connection):
                    self.sessions += 1
                    self.play(connection)

    def negotiate(self, connection: socket.socket) -> bool:
        """Answers requests, and returns true once PLAY has been answered."""
        while request := answer(connection):
            if request.startswith("PLAY"):
                return True
        return False

    def play(self, connection: socket.socket) -> None:
        due, sequence = time.perf_counter(), 0
        for index in range(self.frames):
            if self.fault:
                break
            # The client asks now and then whether the session is alive.
            if index % len(self.pictures) == 0 and select.select([connection], [], [], 0)[0]:
                answer(connection)
            picture, stamp, packets = self.pictures[index % len(self.pictures)], int(index * 90000 / self.fps), []
            for place, payload in enumerate(picture, 1):
                kind = 96 | (place == len(picture)) << 7
                header = struct.pack(">cBHBBHII", b"$", 0, 12 + len(payload), 128, kind, sequence, stamp % (1 << 32), 1)
                packets.append(header + payload)
                sequence = (sequence + 1) % 65536
            time.sleep(max(0, due - time.perf_counter()))
            # A camera that has been held up does not make up for more than a few pictures.
            due = max(due, time.perf_counter() - MAX_BURST / self.pace) + 1 / self.pace
            connection.sendall(b"".join(packets[:-1]))
            self.sent.append(time.perf_counter())
            connection.sendall(packets[-1])
        self.end(connection)

    def end(self, connection: socket.socket) -> None:
        fault, self.fault = self.fault, ""
        if fault == "resets":
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return
        if fault == "sends junk":
            connection.sendall(bytes(range(256)))
        if fault != "falls silent":
            # A plain close could reset the connection, and lose the last pictures.
            connection.shutdown(socket.SHUT_WR)
        while connection.recv(4096):
            pass
