import sys
import threading
import time

import pytest
from support.commands import run

from keima.base.workers import map_on_threads


def test_threads_are_reused_and_keep_the_order():
    seen = set()

    def square(number):
        seen.add(threading.current_thread())
        return number**2

    for _ in range(5):
        assert list(map_on_threads(square, range(20), 3)) == [n**2 for n in range(20)]
    assert len(seen) <= 3


def test_an_error_leaves_no_thread_at_work():
    finished = []

    def work(number):
        time.sleep(0.1 * number)
        finished.append(1 / number)

    with pytest.raises(ZeroDivisionError):
        list(map_on_threads(work, [0, 1], 2))
    assert finished == [1]


def test_a_map_that_is_left_ends_though_its_workers_have_large_results(tmp_path):
    code = """
from keima.base.workers import map_in_order
for _ in range(3):
    results = map_in_order(bytes, [30_000_000] * 20, 2)
    print(len(next(results)))
    results.close()
"""
    printed = run(sys.executable, "-c", code, env={"TMPDIR": str(tmp_path)}, seconds=60).stdout
    assert printed.split() == ["30000000"] * 3
    assert not list(tmp_path.iterdir())
