"""Makes each driver call of each workload fail in turn on the simulated Xavier, with a passing
error and a fatal one.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from .camera import Camera
from .trial import LENS, MASK, Failed, Trial, require

# CUDA error 2 is "out of memory", and error 700 poisons the context.
CODES = (2, 700)
# This code makes the simulator abort the process.
CRASH = -3
DRIVER_FOLDER = Path(__file__).parents[2] / "src/backend/gpu/driver"


class Workload(NamedTuple):
    command: tuple[str, ...]
    # A successful run writes "all" of the expected bytes, "some" prefix of them, or "any" output.
    writes: str = "all"


class Fault(NamedTuple):
    workload: str
    call: str
    nth: int
    code: int


def workloads(trial: Trial) -> dict[str, Workload]:
    (trial.folder / "clip.mjpeg").write_bytes(b"".join(trial.fisheye("96x96", 3)))
    trial.output("run", "-iclip.mjpeg", "--view=projection=source,size=96x96", "--backend=cpu", "-oclip.y4m")
    trial.output("run", "-iclip.y4m", "--view=projection=source", "--backend=cuda", "--encoder=cuda", "-oclip.mp4")

    def dewarp(source: str, view: str = "", *flags: str, output: str = "-") -> tuple[str, ...]:
        settings = ["-i", source, f"--view=size=48x32{view}", "--backend=cuda", "-o", output, *flags]
        return (str(trial.binary), "run", *settings)

    camera, on_gpu = Camera(trial, "96x96", 100, frames=1).url, "--jpeg-decoder=gpu"
    (trial.folder / "map.txt").write_text("ray(x - w/2, y - h/2, 40)")
    (trial.folder / "loop.txt").write_text("s = 0; for k in range(x) { s += 1/w } s")
    (trial.folder / "masks.toml").write_text(MASK)
    route = [LENS, "--config=masks.toml", "--encoder=cuda"]
    found = {
        "memory trial": Workload(dewarp("clip.y4m", "", LENS)),
        "decoded, lens found": Workload(dewarp("clip.mjpeg", "", on_gpu)),
        "camera": Workload(dewarp(camera, "", LENS, on_gpu, "--frames=3"), "some"),
        "levels": Workload(dewarp("clip.y4m", ",levels=auto,measure=true", LENS, "--memory=managed")),
        "h264": Workload(dewarp("clip.y4m", "", LENS, "--memory=device", "--encoder=cuda", output="-,format=ts")),
        "nvdec": Workload(dewarp("clip.mp4", "", LENS, "--memory=device")),
        "formulas": Workload(dewarp("clip.y4m", ",map=@map.txt,color=@loop.txt", LENS, "--memory=device")),
        "render": Workload(
            (str(trial.binary), "render", "@loop.txt", "--size=48x32", "--frames=2", "--backend=cuda", "-o-")
        ),
        "recorder's route": Workload(dewarp("clip.mp4", ",label={view}", *route, output="-,format=ts")),
        "doctor": Workload((str(trial.binary), "doctor"), "any"),
    }
    if trial.library_user:
        found["library"] = Workload((str(trial.library_user),))
    else:
        trial.skips.append("arrays, whose program `cargo build --example soak-library` makes")
    for memory in ("managed", "mapped", "device"):
        for output in ("-", "-,format=y4m"):
            found[f"{memory} {output}"] = Workload(dewarp("clip.y4m", "", LENS, f"--memory={memory}", output=output))
    return found


def traced(
    trial: Trial, workload: Workload, name: str, fail: str = ""
) -> tuple[subprocess.CompletedProcess[bytes], list[str]]:
    """Runs a workload with `fail` injected, and returns its result and the driver calls that it
    made.
    """
    trace = trial.folder / f"{name}.trace"
    # An empty search path keeps `warpline doctor` from spending time on other programs.
    done = trial.run(*workload.command, seconds=30, PATH="/nowhere", XAVIER_SIM_TRACE=str(trace), XAVIER_SIM_FAIL=fail)
    calls = trace.read_text().split()
    trace.unlink()
    return done, calls


def matches(calls: list[str], call: str) -> int:
    """Counts the calls whose names start with `call`, which is how the simulator matches them."""
    return sum(each.startswith(call) for each in calls)


def outcome(trial: Trial, workload: Workload, expected: bytes, fault: Fault) -> str:
    """Injects one fault. Returns "reported", "outlived" or "not reached", or else what went wrong."""
    setting = f"{fault.call}:{fault.code}@{fault.nth}"
    try:
        done, calls = traced(trial, workload, f"{fault.workload} {setting}", setting)
        text = " ".join((done.stderr + (done.stdout if workload.writes == "any" else b"")).decode().split())
        require(done.returncode in (0, 1) and "panicked" not in text, f"status {done.returncode}: {text}")
        require("simulated Xavier:" not in text, f"a rule of the driver is broken: {text}")
        require(workload.writes == "any" or expected.startswith(done.stdout), f"a wrong picture: {text}")
        if done.returncode:
            require(f"error {fault.code} " in text, f"the cause is not named: {text}")
        else:
            require(
                done.stdout and (workload.writes != "all" or done.stdout == expected), f"pictures are missing: {text}"
            )
    except Failed as failure:
        return f"XAVIER_SIM_FAIL={setting} in `{fault.workload}`: {failure}"
    return "not reached" if matches(calls, fault.call) < fault.nth else ["outlived", "reported"][done.returncode]


def catches_planted_faults(trial: Trial, name: str, workload: Workload, expected: bytes) -> None:
    crash = outcome(trial, workload, expected, Fault(name, "cuLaunchKernel", 1, CRASH))
    other = outcome(trial, workload, expected[:-1] + b"?", Fault(name, "cuMemFree", 1, CODES[0]))
    require("status -6" in crash and "a wrong picture" in other, f"planted faults pass: {crash}, {other}")


def calls_of_the_program() -> set[str]:
    """Returns the driver's functions that warpline loads, without those that only the Python package calls."""
    declarations = "".join((DRIVER_FOLDER / name).read_text() for name in ("library.rs", "nvcuvid.rs"))
    named = {path.name: set(re.findall(r"\bcu[A-Z]\w+", path.read_text())) for path in DRIVER_FOLDER.glob("*.rs")}
    del named["library.rs"]
    only_python = named.pop("default_stream.rs").difference(*named.values())
    return set(re.findall(r"^    (cu\w+)\(", declarations, re.MULTILINE)) - only_python


def run(trial: Trial) -> None:
    trial.use_simulator()
    trial.environment["XAVIER_SIM_FAULT"] = "identity-maps"
    loads, expected, faults = workloads(trial), {}, []
    for name, workload in loads.items():
        done, calls = traced(trial, workload, name)
        require(done.returncode == 0, f"{name}: {done.stderr.decode()}")
        expected[name] = done.stdout * (3 if workload.writes == "some" else 1)
        for place, call in enumerate(calls):
            faults += [Fault(name, call, matches(calls[: place + 1], call), code) for code in CODES]
    reached = {fault.call for fault in faults}
    loaded = calls_of_the_program()
    require(loaded and loaded <= reached, f"no workload calls {sorted(loaded - reached)}")
    catches_planted_faults(trial, "levels", loads["levels"], expected["levels"])

    chosen = faults if len(faults) <= trial.amount else trial.random.sample(faults, trial.amount)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        tally = Counter(
            pool.map(lambda each: outcome(trial, loads[each.workload], expected[each.workload], each), chosen)
        )
    trial.figure("calls", f"{len(faults) // len(CODES)} to {len(reached)} functions in {len(loads)} workloads")
    good = ", ".join(f"{tally.pop(kind, 0)} {kind}" for kind in ("reported", "outlived", "not reached"))
    trial.figure("failures", f"{len(chosen)} of {len(faults)}: {good}, {len(tally)} wrong")
    require(not tally, "\n".join(tally))
