import time

import numpy as np
import pytest

from certmdp.kernels import threads


@pytest.mark.parametrize("cores", [1, 2, 7])
@pytest.mark.parametrize("work", [0, 400_000, 10**9])
@pytest.mark.parametrize("size", [0, 3, 1000])
def test_blocks_cover_everything_once_and_are_done_on_return(cores, work, size, monkeypatch):
    def count(begin, end, visits):
        time.sleep(1e-4)
        visits[begin:end] += 1

    monkeypatch.setattr(threads, "_CORES", cores)
    visits = np.zeros(size, int)
    threads.in_blocks(count, size, work, visits)
    assert np.all(visits == 1)


def test_an_error_in_a_block_reaches_the_caller():
    def fail_late(begin, end):
        if begin <= 70 < end:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        threads.in_blocks(fail_late, 100, 10**9)
