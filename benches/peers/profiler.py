"""Counts what a command's kernels do, with Nsight Compute's ncu."""

import csv
from collections import defaultdict
from pathlib import Path

from reference import output_of

METRICS = {
    "smsp__inst_executed.sum": "instructions",
    "gpu__time_duration.sum": "nanoseconds",
    "dram__bytes_read.sum": "dram_bytes",
    "dram__bytes_write.sum": "dram_bytes",
    "l1tex__m_xbar2l1tex_read_bytes.sum": "l2_bytes",
    "l1tex__m_l1tex2xbar_write_bytes.sum": "l2_bytes",
}
Counts = dict[str, float]
# This holds the counts of each kernel, by its name.
Profile = dict[str, Counts]


def profile(log: Path, *command: str | Path, names: str = ".") -> Profile:
    """Runs the command under ncu, and sums the launches of each kernel that matches `names`.

    Each launch starts with empty caches.
    """
    options = ["--csv", "--print-units", "base", "--clock-control", "none", "--cache-control", "all"]
    options += ["--kernel-name", f"regex:{names}"]
    log.unlink(missing_ok=True)
    output_of("ncu", *options, "--metrics", ",".join(METRICS), "--log-file", log, *command)
    kernels: Profile = defaultdict(lambda: dict.fromkeys(METRICS.values(), 0.0))
    for row in csv.DictReader(line for line in log.read_text().splitlines() if line.startswith('"')):
        kernels[row["Kernel Name"]][METRICS[row["Metric Name"]]] += float(row["Metric Value"].replace(",", ""))
    if not kernels:
        raise SystemExit(f"ncu counted nothing: {log.read_text()}")
    return dict(kernels)


def profile_frame(log: Path, *command: str | Path, names: str = ".") -> Profile:
    """Returns the counts of one frame of `warpline run`. Subtracting a shorter run cancels what is done only once."""
    short, long = (profile(log, *command, f"--frames={frames}", names=names) for frames in (1, 3))
    return {
        kernel: {key: (value - short.get(kernel, {}).get(key, 0)) / 2 for key, value in counts.items()}
        for kernel, counts in long.items()
    }


def total(kernels: Profile) -> Counts:
    if not kernels:
        raise SystemExit("ncu saw none of the kernels that were to be counted")
    return {key: sum(counts[key] for counts in kernels.values()) for key in METRICS.values()}
