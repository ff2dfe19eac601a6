"""Starts a warpline with a camera that a test controls, and connects an ONVIF client to it."""

from __future__ import annotations

import asyncio
import contextlib
import http.client
import json
import os
import re
import subprocess
import tempfile
import threading
import time
import unittest
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import onvif

from . import schemas

T = TypeVar("T")
BINARY = os.path.abspath(os.environ.get("WARPLINE_BIN", "target/debug/warpline"))
TOKEN, WATCH_TOKEN = "0123456789abcdef", "watch<&>token"
SIDE = 96
TIMEOUT = 30


async def eventually(what: str, poll: Callable[[], Awaitable[T | None]]) -> T:
    deadline = time.monotonic() + TIMEOUT
    while not (found := await poll()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        await asyncio.sleep(0.02)
    return found


class Warpline:
    """A running service. Its input is a grey picture, which flickers while `has_motion` is set."""

    def __init__(self, folder: Path, settings: str, flags: Sequence[str] = ()) -> None:
        self.folder, self.has_motion = folder, False
        (folder / "settings.toml").write_text(settings)
        command = [BINARY, "-c", "settings.toml", "-i", "-", "--backend=cpu", "--lens=equidistant,fov=190", *flags]
        with (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stderr=log, bufsize=0)
        self.camera = threading.Thread(target=self.send_frames)
        self.camera.start()

    def send_frames(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError), self.process.stdin as pipe:
            pipe.write(f"YUV4MPEG2 W{SIDE} H{SIDE} F10:1 Cmono\n".encode())
            level = 100
            while self.process.poll() is None:
                level = 300 - level if self.has_motion else 100
                pipe.write(b"FRAME\n" + bytes([level]) * SIDE * SIDE)
                time.sleep(0.1)

    def logged(self, pattern: str) -> re.Match[str]:
        deadline = time.monotonic() + TIMEOUT
        while not (found := re.search(pattern, log := (self.folder / "log").read_text())):
            assert self.process.poll() is None and time.monotonic() < deadline, log
            time.sleep(0.02)
        return found

    @property
    def port(self) -> int:
        return int(self.logged(r"serving on http://\S+:(\d+)/")[1])

    def request(
        self, method: str, path: str, body: str = "", headers: dict[str, str] | None = None
    ) -> tuple[http.client.HTTPResponse, bytes]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)) as connection:
            connection.request(method, path, body.encode(), headers or {})
            response = connection.getresponse()
            return response, response.read()

    def api(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        text = "" if body is None else json.dumps(body)
        response, answer = self.request(method, f"/api/{path}", text, {"Authorization": f"Bearer {TOKEN}"})
        assert response.status < 300, answer
        parsed = json.loads(answer)
        return parsed if isinstance(parsed, dict) else {view["name"]: view for view in parsed}

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(TIMEOUT)
        self.camera.join()


class OnvifTest(unittest.IsolatedAsyncioTestCase):
    def new_folder(self) -> Path:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def start(self, settings: str, *flags: str, folder: Path | None = None, has_token: bool = True) -> Warpline:
        tokens = f'token = "{TOKEN}"\nwatch_token = "{WATCH_TOKEN}"\n' if has_token else ""
        warpline = Warpline(folder or self.new_folder(), f'listen = "127.0.0.1:0"\n{tokens}{settings}', flags)
        self.addCleanup(warpline.stop)
        return warpline

    async def connect(self, port: int, password: str = TOKEN) -> onvif.ONVIFCamera:
        """Returns a client, each of whose replies is checked against ONVIF's schemas."""
        asyncio.get_running_loop().set_debug(False)
        camera = onvif.ONVIFCamera("127.0.0.1", port, "anybody", password, str(schemas.FOLDER), no_cache=True)
        self.addAsyncCleanup(camera.close)
        create = camera.create_onvif_service

        async def create_checked(*arguments: object, **keywords: object) -> object:
            service = await create(*arguments, **keywords)
            for client in (service.zeep_client, service.zeep_client_authless):
                client.plugins = [*(one for one in client.plugins if one is not schemas.CHECKER), schemas.CHECKER]
            return service

        camera.create_onvif_service = create_checked
        await camera.update_xaddrs()
        return camera
