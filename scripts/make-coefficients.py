#!/usr/bin/env python3
"""Writes python/src/maths/coefficients.rs, and prints each polynomial's error. It needs mpmath and NumPy."""

import textwrap
from collections.abc import Callable
from pathlib import Path

import mpmath as mp
import numpy as np

mp.mp.prec = 400
Curve = Callable[[mp.mpf], mp.mpf]
PRECISIONS = (24, 53)
lines = ["//! Constants and polynomial coefficients. scripts/make-coefficients.py writes this file.", ""]
lines += ["#![allow(clippy::approx_constant)]", "", "use super::real::Table;"]


def rounded(value: mp.mpf, bits: int) -> mp.mpf:
    return mp.fadd(value, 0, prec=bits)


def table(name: str, about: str, single: list[mp.mpf], double: list[mp.mpf]) -> None:
    lines.extend(["", f"/// {about}", "#[rustfmt::skip]", f"pub const {name}: Table = Table {{"])
    for field, kind, values in (("single", np.float32, single), ("double", np.float64, double)):
        text = " ".join(f"{kind(float(value))!s}," for value in values)
        lines.extend([f"    {field}: &[", textwrap.indent(textwrap.fill(text, 112), " " * 8), "    ],"])
    lines.append("};")


def constant(name: str, about: str, value: mp.mpf, count: int = 2) -> None:
    columns: list[list[mp.mpf]] = [[], []]
    for parts, bits in zip(columns, PRECISIONS, strict=True):
        for _ in range(count):
            parts.append(rounded(value - sum(parts), bits))
    table(name, f"{about}, as a sum of ever smaller parts.", *columns)


def fit(name: str, about: str, curve: Curve, weight: Curve, low: float, high: float, counts: tuple[int, int]) -> None:
    """Fits by least squares at Chebyshev nodes. `weight` turns the fit's error into the result's relative error."""
    nodes = [low + (high - low) * (1 + mp.cospi((k + mp.mpf(0.5)) / 120)) / 2 for k in range(120)]
    points = [(x, curve(x), weight(x)) for x in nodes]
    moments = [mp.fsum(w * w * x**k for x, _, w in points) for k in range(2 * max(counts))]
    columns: list[list[mp.mpf]] = [[], []]
    for terms, bits, count in zip(columns, PRECISIONS, counts, strict=True):
        rows = [moments[k : k + count] + [mp.fsum(w * w * y * x**k for x, y, w in points)] for k in range(count)]
        for k in reversed(range(count)):
            rows[:k] = [[a - b * row[k] / rows[k][k] for a, b in zip(row, rows[k], strict=True)] for row in rows[:k]]
        # Each term is rounded before the higher ones are solved for, so that they make up for its rounding error.
        for k, row in enumerate(rows):
            terms.append(rounded((row[-1] - mp.fdot(row[:k], terms)) / row[k], bits))
        error = max(abs(w * (mp.fsum(c * x**k for k, c in enumerate(terms)) - y)) for x, y, w in points)
        print(f"{name}, {bits} bits: {float(error * 2**bits):.3f} ULP at most")
    table(name, about, *columns)


def odd(name: str, function: Curve, high: float, counts: tuple[int, int]) -> None:
    about = f"{name.lower()}(x) = x + x³ P(x²), for |x| up to {high}."

    def ratio(s: mp.mpf) -> mp.mpf:
        return function(mp.sqrt(s)) / mp.sqrt(s)

    fit(name, about, lambda s: (ratio(s) - 1) / s, lambda s: s / ratio(s), 0, high**2, counts)


constant("HALF_PI", "π/2", mp.pi / 2, 3)
constant("PI", "π", +mp.pi)
constant("LN_2", "ln(2)", mp.log(2))
constant("LOG10_2", "log10(2)", mp.log10(2))
constant("TWO_THIRDS", "2/3", mp.mpf(2) / 3)
constant("STIRLING_OFFSET", "(ln(2π) - 1)/2", (mp.log(2 * mp.pi) - 1) / 2)
with mp.workprec(1400):
    words = ((2**24, 9), (2**53, 23))
    digits = [[mp.floor(mp.frac(2 / mp.pi * base**k) * base) / base for k in range(count)] for base, count in words]
table("TWO_OVER_PI", "The bits of 2/π, as fractions that each hold as many as a significand does.", *digits)

odd("SIN", mp.sin, 0.8, (3, 6))
odd("ARCSIN", mp.asin, 0.5, (5, 12))
odd("ARCTAN", mp.atan, 1, (8, 19))
odd("SINH", mp.sinh, 1, (3, 7))
# fmt: off
fit("COS", "cos(x) = 1 + x² P(x²), for |x| up to 0.8.",
    lambda s: (mp.cos(mp.sqrt(s)) - 1) / s, lambda s: s / mp.cos(mp.sqrt(s)), 0, 0.64, (4, 7))
fit("EXP", "exp(x) = 1 + x + x² P(x), for |x| up to ln(2)/2.",
    lambda x: (mp.expm1(x) - x) / x**2, lambda x: x * x / mp.expm1(x), -0.347, 0.347, (6, 11))
fit("LOG", "2 artanh(x) = 2x + x³ P(x²), for |x| up to 0.172.",
    lambda s: 2 * (mp.atanh(mp.sqrt(s)) / mp.sqrt(s) - 1) / s, lambda s: s / 2, 0, 0.0295, (3, 7))
fit("WIDE_LOG", "2 artanh(x) = 2x + 2x³/3 + x⁵ P(x²), for |x| up to 0.172, with the extra digits that `power` needs.",
    lambda s: 2 * (mp.atanh(mp.sqrt(s)) / mp.sqrt(s) - 1 - s / 3) / s**2, lambda s: 512 * s * s, 0, 0.0295, (3, 7))
fit("INVERSE_CBRT", "A first guess at 1/cbrt(x), for x from √½ to √2.",
    lambda x: 1 / mp.cbrt(x), mp.cbrt, 0.707, 1.415, (6, 6))
fit("ERF", "erf(x) = x + x P(x²), for |x| up to 1.",
    lambda s: mp.erf(mp.sqrt(s)) / mp.sqrt(s) - 1, lambda s: 1, 0, 1, (7, 13))
fit("ERFC", "(1 + 2x) exp(x²) erfc(x) = 1 + P((x - 4)/(x + 4)), for x from 0.5 to 28.",
    lambda t: (1 + 2 * (x := 4 * (1 + t) / (1 - t))) * mp.exp(x * x) * mp.erfc(x) - 1,
    lambda t: 1, -0.778, 0.75, (11, 22))
fit("STIRLING", "lgamma(x) = (x - ½) ln(x) - x + ln(2π)/2 + P(1/x²)/x, for x from 8 on.",
    lambda s: (mp.loggamma(x := 1 / mp.sqrt(s)) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2) * x,
    lambda s: 16 * mp.sqrt(s), 0, 1 / 64, (3, 7))
fit("LGAMMA_NEAR_1", "lgamma(1 + x) = x P(x), for |x| up to 0.25.",
    lambda x: mp.loggamma(1 + x) / x, lambda x: x / mp.loggamma(1 + x), -0.25, 0.25, (9, 19))
fit("LGAMMA_NEAR_2", "lgamma(2 + x) = x P(x), for |x| up to 0.25.",
    lambda x: mp.loggamma(2 + x) / x, lambda x: x / mp.loggamma(2 + x), -0.25, 0.25, (7, 14))
# fmt: on
(Path(__file__).parent.parent / "python/src/maths/coefficients.rs").write_text("\n".join(lines) + "\n", "utf-8")
