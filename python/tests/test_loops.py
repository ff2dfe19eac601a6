"""Loops whose elements take different paths, and the ways in which a call stops early."""

import time

import numpy as np
import pytest
from cases import python

import warpline as wl


def collatz(n):
    steps = 0
    while n != 1:
        if n % 2:
            n = 3 * n + 1
        else:
            n //= 2
        steps += 1
    return steps


def primes_below(n):
    count = 0
    for candidate in range(2, n):
        for divisor in range(2, candidate):
            if candidate % divisor == 0:
                break
        else:
            count += 1
    return count


def fibonacci(n):
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a


@pytest.mark.parametrize("function, highest", [(collatz, 3000), (primes_below, 60), (fibonacci, 90)])
def test_each_element_takes_its_own_path(target, function, highest):
    values = np.random.RandomState(2).randint(1, highest, (7, 151), dtype="int64")
    expected = [[function(value) for value in row] for row in values.tolist()]
    assert wl.vectorize(function, target=target)(values).tolist() == expected


@pytest.mark.parametrize("limit", [0, 5, 4096, 4097, 10_000])
def test_the_limit_counts_each_elements_own_iterations(target, limit):
    def twice(first, second):
        while first > 0:
            first -= 1
        while second > 0:
            second -= 1
        return first + second

    function = wl.vectorize(twice, target=target, max_iterations=limit)
    assert function([limit, 0, limit // 2], [0, limit, limit // 2]).tolist() == [0, 0, 0]
    with pytest.raises(RuntimeError, match=rf"at index \(1,\): .* more than {limit:,} times"):
        function([0, limit + 3], [limit, 0])


def test_an_endless_loop_ends_soon_and_leaves_the_device_usable(target):
    function, start = wl.vectorize(collatz, target=target), time.monotonic()
    with pytest.raises(RuntimeError, match="line .* of collatz.*max_iterations"):
        function(np.concatenate([np.zeros(16, "int64"), np.ones(1_000_000, "int64")]))
    assert time.monotonic() - start < 60
    assert function(27) == 111


def test_endless_loops_everywhere_end_with_the_first(target):
    with pytest.raises(RuntimeError, match="max_iterations"):
        wl.vectorize(collatz, target=target, max_iterations=20_000)(np.zeros(50_000_000, "int8"))


def test_a_failure_names_the_first_element(target):
    @wl.vectorize(target=target)
    def root(x):
        if x < 0:
            raise ValueError("no root")
        return x**0.5

    values = np.ones((300, 1000))
    values[[250, 120, 120], [1, 999, 17]] = -1
    with pytest.raises(ValueError, match=r"at index \(120, 17\): no root"):
        root(values)


def test_ctrl_c_interrupts_a_call_which_does_not_hold_the_gil(target):
    done = python(f"""
        import _thread, threading, time

        @wl.vectorize(target={target!r}, max_iterations=2**31)
        def spin(x):
            while x > 0:
                x = np.sin(x) + 1
            return x

        values = np.ones(2_000_000)
        spin(-values)
        threading.Timer(0.3, _thread.interrupt_main).start()
        start = time.monotonic()
        try:
            spin(values)
        except KeyboardInterrupt:
            print(time.monotonic() - start < 5, spin(-2.0))
    """)
    assert done.stdout == "True -2.0\n", done.stderr
