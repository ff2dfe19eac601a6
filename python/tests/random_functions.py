"""Seeded random functions, as source text, and arrays of awkward values to call them on."""

import math

import numpy as np

TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64".split()


def define(source):
    """The function `f` that `source` defines."""
    namespace = {"np": np, "math": math}
    exec(source, namespace)
    return namespace["f"]


def edge_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype.startswith("float"):
        info = np.finfo(dtype)
        sizes = [0, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7.25, 100, 2.0**31, 2.0**63, info.tiny, info.max, math.inf]
        return np.array([*sizes, *(-float(size) for size in sizes), info.tiny / 8, math.nan], dtype)
    info = np.iinfo(dtype)
    values = [0, 1, 2, 3, 7, 8, 31, 64, 100, -1, -2, -7, 2**53 + 1, info.min, info.min + 1, info.max - 1, info.max]
    return np.array([value for value in values if info.min <= value <= info.max], dtype)


def sample(rng, dtype, count):
    values = edge_values(dtype)
    return values[[rng.randrange(len(values)) for _ in range(count)]]


class Statements:
    """Writes functions of two int64 arguments that are full of branches and loops, and that always end."""

    def __init__(self, rng):
        self.rng = rng
        self.counters = 0

    def function(self):
        helper = ["def g(a, b=np.int64(3)):", "    c, d = a, b", *self.block(1, 1, False, "{}, {}")]
        helper.append("    return c, d")
        body = ["def f(a, b):", "    c, d = a - b, np.int64(1)", *self.block(1, 3, False, "{} - {}")]
        return "\n".join([*helper, *body, "    return a + 3 * b + 5 * c + 7 * d"])

    def name(self):
        return self.rng.choice("abcd")

    def value(self, depth=2):
        rng, kind = self.rng, self.rng.randrange(8)
        if depth == 0 or kind < 2:
            return self.name()
        if kind == 2:
            return f"({self.value(depth - 1)} if {self.test(depth - 1)} else {self.value(depth - 1)})"
        if kind == 3:
            return f"({self.value(depth - 1)} {rng.choice(['and', 'or'])} {self.value(depth - 1)})"
        if kind == 4:
            return f"({self.value(depth - 1)} {rng.choice(['%', '//', '+', '&', '>>'])} {rng.randint(1, 9)})"
        return f"({self.value(depth - 1)} {rng.choice('+-*^')} {self.value(depth - 1)})"

    def test(self, depth=2):
        rng, kind = self.rng, self.rng.randrange(7)
        if depth and kind < 2:
            return f"({self.test(depth - 1)} {rng.choice(['and', 'or', 'and not'])} {self.test(depth - 1)})"
        if kind == 2:
            return f"{self.name()} < {self.name()} <= {self.name()}"
        if kind == 3:
            return f"{self.name()} % 5 {rng.choice(['in', 'not in'])} (0, 3)"
        if kind == 4:
            return f"{self.name()} & {rng.randint(1, 3)}"
        return f"{self.name()} {rng.choice(['<', '<=', '>', '>=', '==', '!='])} {rng.choice([*'abcd', 0, 2])}"

    def block(self, indent, depth, in_loop, result):
        return [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(indent, depth, in_loop, result)]

    def statement(self, indent, depth, in_loop, result):
        rng, pad, kind = self.rng, "    " * indent, self.rng.randrange(12)

        def inner(looping=in_loop):
            return self.block(indent + 1, depth - 1, looping, result)

        def otherwise():
            return [f"{pad}else:", *inner()] if rng.random() < 0.4 else []

        if depth and kind < 3:
            middle = [f"{pad}elif {self.test()}:", *inner()] if rng.random() < 0.3 else []
            return [f"{pad}if {self.test()}:", *inner(), *middle, *otherwise()]
        if depth and kind < 6:
            self.counters += 1
            i = f"i{self.counters}"
            if kind == 3:
                test = rng.choice([f"{i} < 3", f"{i} < 4 and {self.test()}"])
                head = [f"{pad}{i} = 0", f"{pad}while {test}:", f"{pad}    {i} += 1"]
            else:
                x, y = self.name(), self.name()
                over = [f"range({x} % 4)", f"range({x} % 5, {y} % 3, -1)", "range(2)", f"({x}, {y})"]
                over.append(f"range({x} % 5, {y} % 5, {self.name()} % 2 * 3 - 2)")
                head = [f"{pad}for {i} in {rng.choice(over)}:", f"{pad}    {self.name()} += {i}"]
            return [*head, *inner(True), *otherwise()]
        if kind in (6, 7):
            leave = "return " + result.format(self.value(), self.value())
            return [f"{pad}if {self.test()}:", f"{pad}    {rng.choice([leave, *['break', 'continue'] * in_loop])}"]
        if kind == 8:
            calls = result.count(",") == 0 and rng.random() < 0.5
            return [f"{pad}{self.name()}, {self.name()} = {'g' * calls}({self.name()}, {self.value()})"]
        if kind == 9:
            # This is too dear to compute on both sides, so the branch around it stays.
            return [f"{pad}{self.name()} = {self.name()}" + " // 3 * 7 % 1001" * 6]
        return [f"{pad}{self.name()} {rng.choice(['=', '+=', '^='])} {self.value()}"]
