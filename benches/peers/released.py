"""Compares warpline with an older binary of its own, which is measured in the same run."""

import argparse
from pathlib import Path

# A time that is longer by this share or less counts as no loss.
TOLERANCE = 0.03


def add_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--released",
        type=lambda text: Path(text).resolve(),
        metavar="BINARY",
        help="an older warpline, which is measured in turn with this one",
    )


def verdict(work: str, ours: float, released: float, unit: str) -> str:
    """Returns a note that compares two times, or two rates if the unit ends in `/s`."""
    slowdown = released / ours if unit.endswith("/s") else ours / released
    outcome = "no loss" if slowdown <= 1 + TOLERANCE else f"a LOSS of more than {TOLERANCE:.0%}"
    return f"{work}: ours/released = {ours:g}/{released:g} {unit} = {ours / released:.3f}, {outcome}."
