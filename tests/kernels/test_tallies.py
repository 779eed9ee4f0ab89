from collections import Counter

import numpy as np
import pytest

from certmdp.kernels.arrays import flags, floats, indices
from certmdp.kernels.sampling import random_state
from certmdp.kernels.tallies import EARLIEST, FIRST, GROUP_WORDS, TOTAL, add_up, deal


def test_entries_add_up_by_all_six_keys():
    keys = np.random.default_rng(0).integers(2, size=(6, 1000))
    columns = tuple(map(indices, keys[:3])), flags(keys[3]), *map(floats, keys[4:])
    columns += floats(np.full(1000, 2)), floats(-np.arange(1000))
    groups = np.empty((64, GROUP_WORDS), np.uint64)
    assert add_up(*columns, groups[1:]) == -1
    assert add_up(*columns, groups) == 64
    entries, sums = list(zip(*keys, strict=True)), groups.view(np.float64)
    found = [entries[at] for at in groups[:, FIRST]]
    assert dict(zip(found, sums[:, TOTAL], strict=True)) == Counter(2 * entries)
    last = {entry: -at for at, entry in enumerate(entries)}
    assert dict(zip(found, sums[:, EARLIEST], strict=True)) == last


def test_steps_are_dealt_evenly_and_each_on_its_own():
    folds = np.zeros((4, 5000))
    deal(random_state(np.random.SeedSequence(0)), floats(np.full(5000, 16)), folds)
    assert (folds.sum(axis=0) == 16).all()
    assert folds.mean(axis=1) == pytest.approx([4] * 4, abs=0.1)
    assert folds.var(axis=1) == pytest.approx([3] * 4, abs=0.25)
