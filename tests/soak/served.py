"""Starts a warpline that serves on loopback, and sends it requests."""

from __future__ import annotations

import http.client
import itertools
import json
import re
import subprocess
from typing import Any, Sequence

from .trial import Failed, Trial, require, until

NUMBERS = itertools.count()


def values(metrics: bytes, name: str) -> list[float]:
    return [
        float(value) for value in re.findall(rf"^warpline_{name}(?:{{.*}})? (\S+)$", metrics.decode(), re.MULTILINE)
    ]


class Served:
    def __init__(self, trial: Trial, *arguments: str, wrapper: Sequence[str] = (), stdout: int | None = None) -> None:
        self.log_file = trial.folder / f"{next(NUMBERS)}.log"
        with self.log_file.open("wb") as log:
            self.process = subprocess.Popen(
                [*wrapper, str(trial.binary), "run", "--listen=0", *arguments],
                cwd=trial.folder,
                env=trial.environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout or subprocess.DEVNULL,
                stderr=log,
            )
        trial.cleanup.callback(self.kill)
        self.pid, self._port = self.process.pid, 0

    @property
    def port(self) -> int:
        def is_named() -> bool:
            self.require_running()
            named = re.search(r"serving on http://127\.0\.0\.1:(\d+)/", self.log())
            self._port = int(named[1]) if named else 0
            return bool(named)

        if not self._port:
            until("it serves", is_named, 120)
        return self._port

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def require_running(self) -> None:
        if self.process.poll() is not None:
            raise Failed(f"warpline ended with status {self.process.returncode}:\n{self.log()}")

    def request(self, method: str, path: str, body: object = None) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path, body if body is None or isinstance(body, bytes) else json.dumps(body))
            answer = connection.getresponse()
            return answer.status, answer.read()
        finally:
            connection.close()

    def ask(self, method: str, path: str, body: object = None) -> bytes:
        """Sends a request that must succeed, and returns the response's body."""
        status, answer = self.request(method, path, body)
        require(status < 300, f"{method} {path} gave {status}: {answer[:200]!r}")
        return answer

    def view(self, name: str) -> dict[str, Any]:
        return dict(json.loads(self.ask("GET", f"/api/views/{name}")))

    def metrics(self, name: str) -> list[float]:
        """Returns a metric's values, one for each set of labels."""
        return values(self.ask("GET", "/metrics"), name)

    def counts(self, *names: str) -> list[int]:
        """Returns metrics that have no labels, all as of one moment."""
        text = self.ask("GET", "/metrics")
        return [int(value) for (value,) in (values(text, name) for name in names)]

    def count(self, name: str) -> int:
        return self.counts(name)[0]

    def is_online(self) -> bool:
        return self.request("GET", "/healthz")[0] == 200

    def stop(self) -> None:
        self.require_running()
        self.process.terminate()
        self.wait(5)

    def wait(self, seconds: float) -> None:
        until("warpline ends", lambda: self.process.poll() is not None, seconds)
        status, log = self.process.returncode, self.log()
        require(status == 0 and "panicked" not in log, f"warpline ended with status {status}:\n{log}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
