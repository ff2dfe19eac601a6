#!/usr/bin/env python3
"""Computes the Bjøntegaard delta rate (BD-rate): how many more bits one encoder needs than another at equal quality.

Running this file checks the arithmetic against cases whose answers are known.
"""

import math
from itertools import pairwise

# A point is a bitrate and the quality that it gave, in decibels.
Point = tuple[float, float]


class RateCurve:
    """The logarithm of the bitrate as a function of the quality.

    It is a piecewise cubic that preserves monotonicity (PCHIP). A single cubic through all the points can swing far
    from them on noisy footage, where the quality hardly rises with the bitrate.
    """

    def __init__(self, points: list[Point]) -> None:
        self.qualities: list[float] = []
        self.log_rates: list[float] = []
        last_rate = 0.0
        for rate, quality in sorted(points, key=lambda point: (point[0], -point[1])):
            # A point that costs more and is no better has no place on a rising curve.
            if not self.qualities or (rate > last_rate and quality > self.qualities[-1]):
                self.qualities.append(quality)
                self.log_rates.append(math.log(rate))
                last_rate = rate

    def slopes(self) -> list[float]:
        """Returns the curve's slope at each point, by the method of Fritsch and Butland."""
        widths = [right - left for left, right in pairwise(self.qualities)]
        secants = [(high - low) / width for (low, high), width in zip(pairwise(self.log_rates), widths, strict=True)]
        if len(secants) == 1:
            return secants * 2

        def at_end(near: int, far: int) -> float:
            share = widths[near] / (widths[near] + widths[far])
            return max(secants[near] + share * (secants[near] - secants[far]), 0)

        def between(left: int, right: int) -> float:
            left_weight, right_weight = 2 * widths[right] + widths[left], widths[right] + 2 * widths[left]
            return (left_weight + right_weight) / (left_weight / secants[left] + right_weight / secants[right])

        return [at_end(0, 1), *(between(*pair) for pair in pairwise(range(len(widths)))), at_end(-1, -2)]

    def mean(self, low: float, high: float) -> float:
        """Returns the curve's mean between two qualities that lie within its range."""
        slopes, area = self.slopes(), 0.0
        for index, (left, right) in enumerate(pairwise(self.qualities)):
            start, end, width = max(left, low), min(right, high), right - left
            if start >= end:
                continue
            # Simpson's rule is exact for a cubic.
            for quality, weight in (start, 1), ((start + end) / 2, 4), (end, 1):
                t = (quality - left) / width
                value = (1 - t) ** 2 * ((1 + 2 * t) * self.log_rates[index] + t * width * slopes[index])
                value += t**2 * ((3 - 2 * t) * self.log_rates[index + 1] - (1 - t) * width * slopes[index + 1])
                area += value * weight * (end - start) / 6
        return area / (high - low)


def bd_rate(anchor: list[Point], tested: list[Point]) -> float | None:
    """Returns how many percent more bits `tested` needs than `anchor`, or None if they share no range of quality."""
    curves = RateCurve(anchor), RateCurve(tested)
    low, high = max(curve.qualities[0] for curve in curves), min(curve.qualities[-1] for curve in curves)
    if low >= high:
        return None
    return 100 * math.expm1(curves[1].mean(low, high) - curves[0].mean(low, high))


def self_check() -> None:
    """Exits unless `bd_rate` gives the known answer in each case."""
    bent: list[Point] = [(1000, 32), (1600, 35.5), (2700, 37.5), (4300, 38.2)]
    other: list[Point] = [(950, 32.4), (1500, 35.1), (2900, 37.9), (4000, 39)]
    # On this line, the bitrate doubles every 3 dB.
    line: list[Point] = [(2 ** (quality / 3), quality) for quality in (30, 32, 37, 40)]
    cases = [
        ("a fifth more bits", bent, [(rate * 1.2, quality) for rate, quality in bent], 20),
        ("3 dB better", line, [(rate, quality + 3) for rate, quality in line], -50),
        ("two points", line, [(rate * 2, quality) for rate, quality in line[1:3]], 100),
        ("a wasteful point", bent, [*bent, (5000, 38.1)], 0),
        ("no shared quality", bent, [(rate, quality + 7) for rate, quality in bent], None),
        # This answer is from SciPy's PchipInterpolator.
        ("curves that cross", bent, other, -2.2375),
    ]
    for name, anchor, tested, expected in cases:
        found = bd_rate(anchor, tested)
        if (found if found is None else round(found, 4)) != expected:
            raise SystemExit(f"the BD-rate for {name} is {found}, but should be {expected}")


if __name__ == "__main__":
    self_check()
