"""An RTSP client that counts the pictures and the missing packets of one video track, over TCP or UDP."""

from __future__ import annotations

import re
import socket
from contextlib import suppress

from .served import Served
from .trial import require


def rtsp_port(served: Served) -> int:
    # The RTSP server has its port before the HTTP server, for which `port` waits.
    named = served.port and re.search(r"serving on rtsp://127\.0\.0\.1:(\d+)/", served.log())
    require(named, "RTSP is not served")
    return int(named[1]) if named else 0


class RtspReader:
    def __init__(self, port: int, view: str, transport: str, receive_buffer: int = 0) -> None:
        self.pictures = self.missing_packets = 0
        self.received, self.session = b"", ""
        self.sequence: int | None = None
        self.url = f"rtsp://127.0.0.1:{port}/{view}"
        # The packets come on `media`, which over TCP is the control connection itself.
        self.media = self.control = socket.socket()
        if receive_buffer:
            self.control.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self.control.settimeout(30)
        self.control.connect(("127.0.0.1", port))
        offer = "RTP/AVP/TCP"
        if transport == "udp":
            self.media = socket.socket(type=socket.SOCK_DGRAM)
            self.media.bind(("127.0.0.1", 0))
            offer = "RTP/AVP;unicast;client_port={0}-{0}".format(self.media.getsockname()[1])
        self.ask("DESCRIBE")
        self.session = re.findall(r"Session: \w+", self.ask("SETUP", f"Transport: {offer}\r\n"))[0] + "\r\n"
        self.ask("PLAY")

    def ask(self, method: str, headers: str = "") -> str:
        """Sends a request that must succeed, while no packets come over TCP, and returns the response's head."""
        self.control.sendall(f"{method} {self.url} RTSP/1.0\r\nCSeq: 1\r\n{self.session}{headers}\r\n".encode())
        head = ""
        while not head.endswith("\r\n\r\n"):
            byte = self.control.recv(1)
            require(byte, f"{method} has no answer")
            head += byte.decode()
        require(head.startswith("RTSP/1.0 200"), f"{method} gave {head}")
        for length in re.findall(r"Content-Length: (\d+)", head):
            self.control.recv(int(length), socket.MSG_WAITALL)
        return head

    def read(self) -> None:
        """Takes all that has come."""
        self.media.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                data = self.media.recv(1 << 16)
                require(data, "a reader's connection has ended")
                if self.media is self.control:
                    self.split(self.received + data)
                else:
                    self.count(data)

    def split(self, data: bytes) -> None:
        start = 0
        while (end := start + 4 + int.from_bytes(data[start + 2 : start + 4], "big")) <= len(data):
            require(data[start] == ord("$"), "a reader has lost step")
            self.count(data[start + 4 : start + 8])
            start = end
        self.received = data[start:]

    def count(self, packet: bytes) -> None:
        if packet[1] & 127 == 96:
            sequence = int.from_bytes(packet[2:4], "big")
            self.missing_packets += 0 if self.sequence is None else (sequence - self.sequence - 1) % 65536
            self.sequence = sequence
            self.pictures += packet[1] >> 7

    def close(self) -> None:
        self.control.close()
        self.media.close()
