import threading
import time

import pytest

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
