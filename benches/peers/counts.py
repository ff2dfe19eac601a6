#!/usr/bin/env python3
"""Counts the kernels' instructions and memory traffic on this GPU, and projects their time on a Xavier.

Needs NumPy, OpenCV and Nsight Compute's ncu. The H.264 route also needs ffmpeg with libx264.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import ceiling
import cv2
import numpy as np
from profiler import Counts, Profile, profile, profile_frame, total
from reference import HEIGHT, LENS, WIDTH, output_of, view_map, write_frames, write_jpegs

DECODER_KERNELS = ("find_blocks", "decode_blocks")
# Owners often ask for these views. The others are compared with the first.
COMMON_VIEWS = {
    "1080p, 90°": "fov=90",
    "720p": "fov=90,size=1280x720",
    "640x360": "fov=90,size=640x360",
    "1080p, 120°, straight down": "fov=120,pitch=-90",
    "panorama": "projection=cylindrical",
    "40°, bicubic": "fov=40,sampling=bicubic",
    "1080p with levels=auto": "fov=90,levels=auto",
}
# They are taken through this real calibration, which is for square frames of this side.
COMMON_LENS = "kb,fx=991,fy=991,cx=1612,cy=1617,k1=0.03562009,k2=-0.02587979,k3=0.00564249,k4=-0.00107043"
COMMON_SIDE = 3264
ROUTE_YAWS = (-36, -12, 12, 36)
# Each Xavier power mode has a GPU clock in Hz, and a measured copy bandwidth in bytes per second.
XAVIER_MODES = {"MAXN": (1377e6, 110e9), "15 W": (670e6, 69e9)}
# A Xavier has 8 SMs with 4 warp schedulers each.
XAVIER_SCHEDULERS = 8 * 4
# An H200 fills this fraction of its issue slots when it renders views at full speed, with four
# blocks per SM as on a Xavier.
ISSUE_UTILISATION = 0.4

Rows = list[dict[str, str | float]]
Command = list[str | Path]


def as_rows(work: str, figures: list[tuple[str, float, str]]) -> Rows:
    return [{"work": f"{work}: {name}", "value": round(value, 2), "unit": unit} for name, value, unit in figures]


def describe(work: str, counts: Counts) -> Rows:
    """Returns rows with the counts and the projected times, which assume no hits in the Xavier's
    small L2 cache.
    """
    rows = [
        ("warp instructions", counts["instructions"] / 1e6, "M"),
        ("kernel time", counts["nanoseconds"] / 1e3, "us"),
        ("memory traffic", counts["dram_bytes"] / 1e6, "MB"),
        ("traffic to and from L2", counts["l2_bytes"] / 1e6, "MB"),
    ]
    for mode, (clock, bandwidth) in XAVIER_MODES.items():
        issuing, moving = counts["instructions"] / (XAVIER_SCHEDULERS * clock), counts["l2_bytes"] / bandwidth
        for bound, share in ("at least", 1.0), ("likely", ISSUE_UTILISATION):
            rows.append((f"projected on a Xavier at {mode}, {bound}", 1e3 * max(issuing / share, moving), "ms"))
    return as_rows(work, rows)


def by_kernel(work: str, kernels: Profile) -> str:
    parts = (
        f"{name} {c['instructions'] / 1e6:.2f} M in {c['nanoseconds'] / 1e3:.1f} us" for name, c in kernels.items()
    )
    return f"{work}, by kernel: {', '.join(parts)}."


def bytes_seen() -> int:
    """Returns how many bytes of the 4:2:0 frame the view reads."""
    seen = np.zeros((HEIGHT, WIDTH), bool)
    x, y = (np.floor(axis).astype(int) for axis in view_map())
    for right, down in (0, 0), (1, 0), (0, 1), (1, 1):
        seen[y + down, x + right] = True
    return int(seen.sum()) * 3 // 2


def count_reference(run: Command, photo: Path, folder: Path) -> tuple[Rows, list[str]]:
    frames, jpegs, view, log = (folder / name for name in ("frames.y4m", "frames.mjpeg", "view.jpg", "log"))
    write_frames(photo, frames)
    write_jpegs(frames, jpegs)
    run = [*run, "--jpeg-decoder=gpu", "--lens", LENS, "--view", "yaw=-36", "--frames", "1", "-o", view, "-i"]
    decode = {name: counts for name, counts in profile(log, *run, jpegs).items() if name in DECODER_KERNELS}
    rows = describe("1 view", total(profile(log, *run, frames))) + describe("decoding a JPEG frame", total(decode))
    jpeg_bytes = view.stat().st_size
    needed = (bytes_seen() + jpeg_bytes) / 1e6
    return rows, [f"The view needs {needed:.2f} MB: its JPEG of {jpeg_bytes} bytes, and the samples that it sees."]


def count_ceiling(run: Command, photo: Path, folder: Path) -> tuple[Rows, list[str]]:
    frames, work = folder / "ceiling.y4m", "the ceiling job"
    write_frames(photo, frames, (ceiling.SIDE, ceiling.SIDE))
    kernels = profile_frame(folder / "log", *run, *ceiling.FLAGS, "-i", frames, "-o", folder / "{view}-{n}.jpg")
    return describe(work, total(kernels)), [by_kernel(work, kernels)]


def count_common_views(run: Command, photo: Path, folder: Path) -> tuple[Rows, list[str]]:
    """Counts each view on its own, so that it bears all the work on the frame that it needs."""
    picture = cv2.imread(str(photo))
    if picture.shape[:2] != (COMMON_SIDE, COMMON_SIDE):
        photo = folder / "square.jpg"
        cv2.imwrite(str(photo), cv2.resize(picture, (COMMON_SIDE, COMMON_SIDE)))
    run = [*run, "--jpeg-decoder=cpu", "-i", photo, "--lens", COMMON_LENS, "--mount=ceiling", "-o", folder / "view.jpg"]
    views = {name: profile(folder / "log", *run, "--view", view) for name, view in COMMON_VIEWS.items()}
    plain, rows = total(next(iter(views.values()))), []
    for name, kernels in views.items():
        counts = total(kernels)
        figures = [
            ("warp instructions", counts["instructions"] / 1e6, "M"),
            ("instructions, against the 1080p view", counts["instructions"] / plain["instructions"], "x"),
            ("kernel time", counts["nanoseconds"] / 1e3, "us"),
            ("time, against the 1080p view", counts["nanoseconds"] / plain["nanoseconds"], "x"),
        ]
        rows += as_rows(name, figures)
    return rows, [by_kernel(name, kernels) for name, kernels in views.items()]


def count_route(run: Command, photo: Path, folder: Path) -> tuple[Rows, list[str]]:
    """Counts the warping of one 4K H.264 frame, which NVDEC gives as NV12, to four 1080p views for the encoder."""
    if not shutil.which("ffmpeg") or "libx264" not in output_of("ffmpeg", "-v", "error", "-encoders"):
        return [], ["The H.264 route is skipped, since it needs ffmpeg with libx264."]
    clip, work = folder / "clip.mp4", "the H.264 route's warping, 4 views"
    filters = f"scale={WIDTH}:{HEIGHT}:out_range=tv,setsar=1,format=yuv420p"
    coding = f"-vf {filters} -frames:v 8 -c:v libx264 -preset veryfast -bf 0"
    output_of("ffmpeg", "-nostdin", "-v", "error", "-loop", "1", "-i", photo, *coding.split(), clip)
    views = [f"--view=name=v{index},yaw={yaw}" for index, yaw in enumerate(ROUTE_YAWS)]
    run = [*run, "--encoder=cuda", "-i", clip, "--lens", LENS, *views, "-o", folder / "{view}.ts"]
    # The encoder's kernels are counted by ../encoder/instructions.py.
    kernels = profile_frame(folder / "log", *run, names="^(warp|pyramid)_")
    return describe(work, total(kernels)), [by_kernel(work, kernels)]


PARTS = {"reference": count_reference, "ceiling": count_ceiling, "views": count_common_views, "route": count_route}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpline", type=Path, help="the warpline binary")
    parser.add_argument("photo", type=Path, help="a fisheye photograph")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--only", choices=list(PARTS), action="append", help="count only this part; may repeat")
    arguments = parser.parse_args()
    # Naming the kind of memory leaves out the trials that would choose one at the start.
    run: Command = [arguments.warpline.resolve(), "run", "--backend", "cuda", "--memory", "device"]
    rows: Rows = []
    notes: list[str] = []
    for part in arguments.only or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            more_rows, more_notes = PARTS[part](run, arguments.photo, Path(folder))
        rows += more_rows
        notes += more_notes
    hardware = "Counts by ncu on this GPU; the Xavier's times are projections"
    if arguments.json:
        print(json.dumps({"hardware": hardware, "rows": rows, "notes": notes}))
    else:
        print(hardware, *(f"{row['work']:80}{row['value']:>10} {row['unit']}" for row in rows), *notes, sep="\n")


if __name__ == "__main__":
    main()
