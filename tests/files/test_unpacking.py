"""Small files that stand for huge ones are refused before they take up memory."""

import gzip
import io
import json
import lzma
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import certmdp as cm
from certmdp.files.unpacking import check_unpacked_size

COLUMNS = ["state", "action", "next_state", "probability", "reward"]
HUGE = 2**31 - 1

# The cap leaves 512 MiB beyond what the libraries, and Polars' threads, have reserved.
CAPPED_READS = """
import json, re, resource, sys
from pathlib import Path
import certmdp as cm

for name in ("m.umb", "m.xlsx", "m.parquet", "m.drn"):
    cm.read_model(name)
used = int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 2**29, used + 2**29))
refusals = {}
for name in sys.argv[1:]:
    try:
        cm.read_log(name) if name.startswith("log") else cm.read_model(name)
    except cm.InputError as error:
        refusals[name] = str(error)
print(json.dumps(refusals))
"""


def workbook(path, stray=None):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, COLUMNS)
        sheet.write_row(1, 0, ["a", "go", "a", 1, 0])
        sheet.write_blank("XFD1048575", None, book.add_format({"bold": True}))  # takes no memory
        if stray:
            sheet.write(stray, "note")


def announcing_4_gib(source, target):
    data = bytearray(source.read_bytes())
    size = data.rindex(b"PK\x01\x02") + 24  # the last member's, in the archive's directory
    data[size : size + 4] = (2**32 - 2).to_bytes(4, "little")
    target.write_bytes(data)


def umb_declaring(source, target, things):
    with tarfile.open(source) as old, tarfile.open(target, "w") as new:
        for member in old:
            data = old.extractfile(member).read()
            if member.name == "index.json":
                index = json.loads(data)
                index["transition-system"][f"#{things}"] = HUGE
                data = json.dumps(index).encode()
            member.size = len(data)
            new.addfile(member, io.BytesIO(data))


def npz_declaring(source, target, things):
    with np.load(source) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes()) | {things: HUGE}
    np.savez(target, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), "u1")})


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on memory")
def test_refused_under_a_memory_cap(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mdp = cm.MDP.from_csr([0, 1], [0, 1], [0], [1], [2])
    for suffix in ("umb", "npz", "drn", "parquet"):
        cm.write_model(mdp, f"m.{suffix}")
    workbook("m.xlsx")

    for name in ("bomb.csv.gz", "log.csv.gz", "bomb.drn.gz", "bomb.umb.gz"):
        (tmp_path / name).write_bytes(gzip.compress(bytes(2**22)) * 2**10)
    (tmp_path / "bomb.umb").write_bytes(lzma.compress(bytes(2**22), preset=0) * 2**10)
    with zipfile.ZipFile("packed.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("probability.npy", b"")
    announcing_4_gib(tmp_path / "packed.npz", tmp_path / "bomb.npz")
    announcing_4_gib(tmp_path / "m.npz", tmp_path / "bomb.stored.npz")
    announcing_4_gib(tmp_path / "m.xlsx", tmp_path / "bomb.xlsx")
    workbook("stray.xlsx", stray="XFD1048576")
    rows = pl.select(pl.repeat(True, 2**24).alias(name) for name in COLUMNS)
    for name in ("bomb.parquet", "log.parquet"):
        rows.write_parquet(name, row_group_size=len(rows))
    expected = {
        path.name: "unpacks to more than"
        for pattern in ("bomb.*", "log.*")
        for path in tmp_path.glob(pattern)
    }
    expected["stray.xlsx"] = "column XFD and row 1048576"

    drn = (tmp_path / "m.drn").read_text().replace("@nr_states\n1", f"@nr_states\n{HUGE - 1}")
    (tmp_path / "states.drn").write_text(drn)
    (tmp_path / "states.tra").write_text(f"{HUGE - 1} 1 1\n0 0 0 1\n")
    expected |= {"states.drn": "are declared", "states.tra": "do not go with"}
    for things, message in [("states", "do not go with"), ("branches", "the index needs")]:
        umb_declaring("m.umb", f"{things}.umb", things)
        expected[f"{things}.umb"] = message
    for things in ("states", "actions"):
        npz_declaring("m.npz", f"{things}.npz", things)
        expected[f"{things}.npz"] = "damaged"

    command = [sys.executable, "-c", CAPPED_READS, *expected]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    refusals = json.loads(result.stdout)
    for name, message in expected.items():
        assert message in refusals[name]


def test_100_million_transitions_are_within_the_limit():
    text = 100 * 10**8
    check_unpacked_size("model.drn.gz", text, text // 100)
    with pytest.raises(cm.InputError, match="32 GiB"):
        check_unpacked_size("model.drn.gz", 4 * text, text)
