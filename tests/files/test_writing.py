import io
import json
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import certmdp as cm
from certmdp.errors import InputError
from certmdp.tables import atomic_write, write_table

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")

TABLES = ["m.csv", "m.tsv", "m.csv.gz", "m.parquet"]
MODELS = ["m.drn", "m.drn.gz", "m.tra", "m.umb", "m.umb.gz", "m.npz"]
NAMES = [*TABLES, *MODELS, "run.checkpoint"]

# A limit on the size of files fails a write as a full disk does or, by SIGXFSZ, kills the writer.
LIMITED_WRITES = """
import json, os, resource, signal, sys
import numpy as np
import certmdp as cm
from certmdp.online.checkpoints import write_checkpoint

rng, n = np.random.default_rng(0), 1000
mdp = cm.MDP.from_csr(range(n + 1), range(n + 1), rng.permutation(n), np.ones(n), rng.random(n))
codes = {}
for name in sys.argv[1:]:
    if not os.fork():
        killed = name.startswith("killed")
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # This lets the .tra and .lab files through, and stops at the .trew.
        size = 20_000 if name.endswith(".tra") else 2000
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        try:
            if name.endswith(".checkpoint"):
                write_checkpoint(name, {}, {"learner": {"q": rng.random(n)}})
            else:
                cm.write_model(mdp, name)
        except cm.InputError as error:
            os._exit(2 if "has room" in str(error) else 1)
        os._exit(0)
    codes[name] = os.waitstatus_to_exitcode(os.wait()[1])
print(json.dumps(codes))
"""


@posix_only
def test_a_kill_or_a_full_disk_leaves_the_old_files_whole(tmp_path):
    old = dict.fromkeys([*NAMES, "m.lab", "m.trew", "m.srew"], b"old")
    for folder in ("killed", "full"):
        (tmp_path / folder).mkdir()
        for name, data in old.items():
            (tmp_path / folder / name).write_bytes(data)
    expected = {f"killed/{name}": -signal.SIGXFSZ for name in NAMES}
    expected |= {f"full/{name}": 2 for name in NAMES}
    command = [sys.executable, "-B", "-c", LIMITED_WRITES, *expected]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(result.stdout) == expected, result.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.glob("full/*")} == old
    assert {path.name: path.read_bytes() for path in tmp_path.glob("killed/[!.]*")} == old


def test_siblings_are_never_read_from_two_models(tmp_path, monkeypatch):
    old, new = (cm.MDP.from_csr([0, 1], [0, 1], [0], [1], [reward]) for reward in (1, 2))
    cm.write_model(old, tmp_path / "m.tra")
    rename = Path.replace

    def die_at_the_rewards(draft, target):
        if target.suffix == ".trew":
            raise KeyboardInterrupt
        rename(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", die_at_the_rewards)
        with pytest.raises(KeyboardInterrupt):
            cm.write_model(new, tmp_path / "m.tra")
    with pytest.raises(InputError, match="writing them was cut off"):
        cm.read_model(tmp_path / "m.tra")
    cm.write_model(new, tmp_path / "m.tra")
    assert cm.read_model(tmp_path / "m.tra").reward(0, 0) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.lab", "m.tra", "m.trew"]


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, InputError)]
)
def test_failure_keeps_the_old_file(tmp_path, failure, raised):
    path = tmp_path / "out"
    path.write_bytes(b"old")

    def write():
        with atomic_write(path) as file:
            file.write(b"new")
            raise failure

    with pytest.raises(raised):
        write()
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_wrapper_may_close_the_file(tmp_path):
    with atomic_write(tmp_path / "out") as file, io.TextIOWrapper(file, "utf-8") as text:
        text.write("new")
    assert (tmp_path / "out").read_text() == "new"


@posix_only
def test_permissions_and_links(tmp_path):
    ordinary, target, link = tmp_path / "ordinary", tmp_path / "target", tmp_path / "link"
    ordinary.touch()
    with atomic_write(target):
        pass
    assert target.stat().st_mode == ordinary.stat().st_mode
    target.chmod(0o640)
    link.symlink_to(target)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (b"new", 0o640)


@posix_only
def test_a_pipe_is_written_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_table(pl.DataFrame({"a": [1]}), pipe)
        assert reader.read() == b"a\n1\n"
