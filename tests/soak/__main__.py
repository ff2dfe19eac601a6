"""Runs warpline through faults and long runs, and prints the figures. See docs/design/reliability.md."""

from __future__ import annotations

import argparse
import importlib
import os
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from random import Random
from typing import NamedTuple

from .trial import Failed, Skipped, Trial


class Part(NamedTuple):
    """The size of one part of the soak test. The part `NAME` is the function `run` of that module, and `NAME-KIND`
    is its `run_KIND`.
    """

    unit: str
    full: int
    quick: int
    # The part's timeout is this many seconds for each unit, plus `BASE_TIMEOUT`.
    seconds_each: float


BASE_TIMEOUT = 120
PARTS = {
    "planted": Part("rounds", 1, 1, 0),
    "stdout": Part("rounds", 5, 1, 30),
    "disk": Part("fillings", 10, 1, 30),
    "disk-h264": Part("fillings", 10, 1, 30),
    "year": Part("days", 400, 52, 0.2),
    "losses": Part("losses", 100, 8, 15),
    "rtsp": Part("losses", 100, 9, 10),
    "readers": Part("seconds", 120, 6, 1.5),
    "players": Part("seconds", 330, 8, 1.1),
    "kills": Part("kills", 100, 4, 15),
    "kills-h264": Part("kills", 100, 3, 15),
    "cuda": Part("failures at most", 20_000, 150, 0.2),
    "cpu": Part("seconds", 1800, 8, 1.1),
    "gpu": Part("frames", 1_000_000, 700, 0.01),
    "route": Part("frames", 1_000_000, 400, 0.02),
    "route-4k": Part("frames", 50_000, 400, 0.1),
}


def choice(text: str) -> tuple[str, int | None]:
    name, _, amount = text.partition("=")
    if name not in PARTS or (amount and not (amount.isdigit() and int(amount))):
        raise argparse.ArgumentTypeError(f"give one of {', '.join(PARTS)}, with or without =AMOUNT")
    return name, int(amount) if amount else None


def arguments() -> argparse.Namespace:
    amounts = "".join(f"\n  {name:10} {part.full} {part.unit}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        "soak.sh", description=__doc__, epilog="parts:" + amounts, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", type=choice, metavar="PART[=AMOUNT]", help="default: all")
    parser.add_argument("--binary", default="warpline", help="default: a release build, or the installed one")
    parser.add_argument("--simulator", type=Path, help="the folder that build-simulator.sh has made")
    parser.add_argument("--quick", action="store_true", help="a little of each, with the simulator as the GPU")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-skips", action="store_true", help="count a skipped part as failed")
    parser.add_argument("--keep", action="store_true", help="keep logs and samples even if all is well")
    options = parser.parse_args()
    options.binary = shutil.which(options.binary) or parser.error(f"{options.binary} is no program; give --binary")
    return options


def run(name: str, trial: Trial) -> str:
    """Runs one part under its timeout, and returns "passed", "skipped" or "FAILED"."""
    bound = BASE_TIMEOUT + round(PARTS[name].seconds_each * trial.amount)

    def overdue(*_: object) -> None:
        # Stopping the part's processes also unblocks the threads that wait for them.
        trial.cleanup.close()
        raise Failed(f"it has not ended within {bound} s")

    print(f"{name}: at most {bound} s", file=sys.stderr, flush=True)
    trial.folder.mkdir()
    signal.signal(signal.SIGALRM, overdue)
    with trial.cleanup:
        try:
            signal.alarm(bound)
            module, _, kind = name.partition("-")
            getattr(importlib.import_module(f".{module}", __package__), f"run_{kind}" if kind else "run")(trial)
            return "passed"
        except Skipped as reason:
            trial.skips.append(str(reason))
            return "skipped"
        except Exception as error:
            print(f"{name}: {error if isinstance(error, Failed) else traceback.format_exc()}", file=sys.stderr)
            return "FAILED"
        finally:
            signal.alarm(0)


def find_library_user(binary: Path) -> Path | None:
    """Returns the example `soak-library`, if cargo has built it beside the binary."""
    path = binary.parent / "examples/soak-library"
    return path if path.exists() else None


def main() -> int:
    options = arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    folder, rows, skips, failed = Path(tempfile.mkdtemp(prefix="warpline-soak-")), [], [], False
    binary, simulator = Path(options.binary).absolute(), options.simulator and options.simulator.absolute()
    for name, amount in dict(options.parts or dict.fromkeys(PARTS)).items():
        amount = amount or (PARTS[name].quick if options.quick else PARTS[name].full)
        random = Random(f"{name} {options.seed}")
        trial = Trial(binary, folder / name, simulator, find_library_user(binary), random, options.quick, amount)
        start, verdict = time.monotonic(), run(name, trial)
        rows += [(name, verdict, f"in {time.monotonic() - start:.0f} s")] + [("", *row) for row in trial.figures]
        skips += [f"SKIPPED {name}: {reason}" for reason in trial.skips]
        failed |= verdict == "FAILED" or (verdict == "skipped" and options.no_skips)
    print(f"{binary} on {os.uname().machine} with {os.cpu_count()} cores, seed {options.seed}")
    width = max(len(row[1]) for row in rows)
    print(*(f"{part:10} {figure:{width}}  {value}" for part, figure, value in rows), *skips, sep="\n")
    if failed or options.keep:
        print(f"logs and samples are in {folder}")
    else:
        shutil.rmtree(folder)
    return int(failed)


sys.exit(main())
