#!/usr/bin/env python3
"""Runs every benchmark that this machine can, prints the tables, and saves them as JSON beside a chart."""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from chart import chart, ratios_in

HERE = Path(__file__).parent


def table(results: dict[str, Any]) -> str:
    lines = [results["hardware"], "", "| Work | warpline | Peer | Ratio |", "|---|---|---|---|"]
    for row in results["rows"]:
        beside = f"{row['peer']:g} | {row['ratio']:.1f}x" if "peer" in row else "|"
        lines.append(f"| {row['work']} | {row['value']:g} {row['unit']} | {beside} |")
    return "\n".join([*lines, "", *results["notes"], ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpline", type=Path, help="the warpline binary")
    parser.add_argument("photo", type=Path, nargs="?", help="a fisheye photograph [default: the demo camera's]")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for results.json and speed.svg")
    parser.add_argument("--released", metavar="BINARY", help="an older warpline, to be measured in turn with this one")
    arguments = parser.parse_args()
    warpline, out = str(arguments.warpline.resolve()), arguments.out
    out.mkdir(parents=True, exist_ok=True)
    photo = str(arguments.photo or out / "demo.png")
    if not arguments.photo:
        demo = [warpline, "-i", "demo,size=2160x2160", "--view", "projection=source", "-o", photo]
        subprocess.run(demo, check=True, capture_output=True)
    gpu_probe = [warpline, "--backend", "cuda", "--frames", "1", "-o", "-"]
    has_gpu = subprocess.run(gpu_probe, check=False, capture_output=True).returncode == 0

    older = ["--released", arguments.released] if arguments.released else []

    # Each entry holds a benchmark's command, whether this machine can run it, and what it needs.
    parts = {
        "gpu": (["peers/compare.py", warpline, photo, *older], has_gpu and shutil.which("nvcc"), "a GPU and nvcc"),
        "counts": (["peers/counts.py", warpline, photo], has_gpu and shutil.which("ncu"), "a GPU and ncu"),
        "gpu_service": (["service.py", "--warpline", warpline, "--backend", "cuda"], has_gpu, "a GPU"),
        "cpu": (["peers/cpu.py", warpline, photo, *older], True, ""),
        "cpu_service": (["service.py", "--warpline", warpline, "--backend", "cpu"], True, ""),
    }
    results, failed = {}, []
    for name, ((script, *words), is_possible, needs) in parts.items():
        print(f"## {name}\n" if is_possible else f"## {name}: skipped, since it needs {needs}\n", flush=True)
        if not is_possible:
            continue
        ran = subprocess.run([sys.executable, HERE / script, *words, "--json"], check=False, stdout=subprocess.PIPE)
        if ran.returncode:
            failed.append(name)
        results[name] = json.loads(ran.stdout or "{}")
        # service.py has no peer to compare with, and prints its own results.
        if "rows" in results[name]:
            print(table(results[name]), flush=True)
    (out / "results.json").write_text(json.dumps(results, indent=1))
    (out / "speed.svg").write_text(chart(ratios_in(results)))
    if failed:
        raise SystemExit(f"these failed, or missed a target: {', '.join(failed)}")


if __name__ == "__main__":
    main()
