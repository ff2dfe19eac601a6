#!/usr/bin/env python3
"""Runs `warpline bench` and NPP + nvJPEG on the same frames, and prints them side by side.

Needs NumPy, OpenCV and the CUDA toolkit's nvcc.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import ceiling
import released
from reference import LENS, output_of, quality, write_frames, write_jpegs

VIEW = ["--backend", "cuda", "--lens", LENS, "--view", "yaw=-36", "--quality", "85"]
# These rows of `warpline bench` must not be slower than in an older binary.
KEPT_ROWS = ("one_view", "four_views", "views_per_second")
# The cost of a launch differs between processes by as much as the tolerance, so each binary runs this many times.
ROUNDS = 9


def whole_process(warpline: Path, jpegs: Path) -> dict[str, Any]:
    """Measures the frame rate of `warpline run` from a file to stdout. Subtracting a short run
    cancels the start-up time.
    """

    def seconds(frames: int) -> float:
        command = [str(warpline), "run", *VIEW, "-i", str(jpegs), "--loop", "--frames", str(frames), "-o", "-"]
        start = time.monotonic()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return time.monotonic() - start

    rate = round(15_000 / (seconds(15_100) - seconds(100)))
    return {"id": "mjpeg_process", "work": "JPEG frames, 1 view, the whole process", "value": rate, "unit": "frames/s"}


def bench(warpline: Path, frames: Path) -> dict[str, Any]:
    report: dict[str, Any] = json.loads(output_of(warpline, "bench", "--json", "--backend", "cuda", "-i", frames))
    return report


def ceiling_job(warpline: Path, peer: Path, photo: Path, folder: Path) -> tuple[dict[str, Any], float, str]:
    """Returns warpline's row, the peer's time, and a note on how well their pictures agree."""
    frames, ours, theirs = folder / "ceiling.y4m", folder / "ours", folder / "theirs"
    ours.mkdir()
    theirs.mkdir()
    write_frames(photo, frames, (ceiling.SIDE, ceiling.SIDE))
    row = next(row for row in bench(warpline, frames)["rows"] if row["id"] == "ceiling")
    peer_time = json.loads(output_of(peer, "--ceiling", frames, theirs))["ceiling"]
    output_of(warpline, "run", "--backend=cuda", *ceiling.FLAGS, "-i", frames, "--frames=1", "-o", ours / "{view}.jpg")
    pairs = {
        view: (ceiling.read_luma(ours / f"{view}.jpg"), ceiling.read_luma(theirs / f"{view}.jpg"))
        for view in ceiling.VIEWS
    }
    return row, peer_time, ceiling.check_same_pictures("NPP + nvJPEG", pairs)


def against_released(warpline: Path, older: Path, frames: Path) -> list[str]:
    """Returns a note for each of `KEPT_ROWS`. The binaries alternate, so that any drift affects both alike."""
    runs = [{row["id"]: row for row in bench(binary, frames)["rows"]} for binary in [warpline, older] * ROUNDS]
    notes = []
    for key in KEPT_ROWS:
        ours, theirs = (statistics.median(run[key]["value"] for run in runs[first::2]) for first in (0, 1))
        notes.append(released.verdict(runs[0][key]["work"], ours, theirs, runs[0][key]["unit"]))
    return notes


def measure(warpline: Path, older: Path | None, photo: Path, folder: Path) -> dict[str, Any]:
    frames, jpegs, peer = folder / "frames.y4m", folder / "frames.mjpeg", folder / "peer"
    luma = write_frames(photo, frames)
    write_jpegs(frames, jpegs)
    source = Path(__file__).with_name("npp_nvjpeg.cu")
    output_of("nvcc", "-O2", "-std=c++17", source, "-o", peer, "-lnppig", "-lnppc", "-lnvjpeg")
    raw, decoded = bench(warpline, frames), bench(warpline, jpegs)
    rows = [row for row in raw["rows"] if not row["work"].startswith("JPEG frame") and row["id"] != "ceiling"]
    rows += [row for row in decoded["rows"] if row["work"].startswith("JPEG frame")] + [whole_process(warpline, jpegs)]
    theirs = json.loads(output_of(peer, frames, folder / "peer.jpg")) | json.loads(output_of(peer, jpegs))
    theirs["mjpeg_process"] = theirs["mjpeg_frames_per_second"]
    ceiling_row, theirs["ceiling"], agreement = ceiling_job(warpline, peer, photo, folder)
    rows.append(ceiling_row)
    for row in rows:
        if value := theirs.get(row["id"]):
            row |= {"peer": value, "ratio": value / row["value"] if row["unit"] == "us" else row["value"] / value}
    output_of(warpline, "run", *VIEW, "-i", frames, "--frames", "1", "-o", folder / "ours.jpg")
    notes = [
        f"warpline: {quality(luma, folder / 'ours.jpg')}; NPP + nvJPEG: {quality(luma, folder / 'peer.jpg')}",
        f"nvJPEG decodes fastest with {theirs['mjpeg_setup']}",
        agreement,
        *(against_released(warpline, older, frames) if older else []),
    ]
    return {"hardware": raw["gpu"], "rows": rows, "notes": notes}


def print_table(results: dict[str, Any]) -> None:
    print(results["hardware"])
    print(f"{'work':56}{'warpline':>19}{'NPP + nvJPEG':>14}{'ratio':>8}")
    for row in results["rows"]:
        beside = f"{row['peer']:>14.1f}{row['ratio']:>7.1f}x" if "peer" in row else ""
        print(f"{row['work']:56}{row['value']:>10.1f} {row['unit']:8}{beside}")
    print(*results["notes"], sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpline", type=Path, help="the warpline binary")
    parser.add_argument("photo", type=Path, help="a fisheye photograph")
    parser.add_argument("--json", action="store_true", help="print JSON")
    released.add_flag(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = measure(arguments.warpline.resolve(), arguments.released, arguments.photo, Path(folder))
    if arguments.json:
        print(json.dumps(results))
    else:
        print_table(results)


if __name__ == "__main__":
    main()
