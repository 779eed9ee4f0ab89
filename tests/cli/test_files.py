"""The files that commands read and write."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

MODEL = "maintenance_model.csv"
LOG = "maintenance_log.csv --episode pump"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve absent.csv --total --out policy.xlsx", "in that format"),
        ("learn absent.csv --total --out nowhere/policy.csv", "folder that exists"),
        ("certify absent.csv --total --out .", "Is a directory"),
        ("simulate absent.csv --out nowhere/", "Is a directory"),
        (f"train absent.csv --checkpoint {'x' * 300}", "Cannot write"),
        ("convert absent.csv model.jani", "names no format"),
        ("train absent.csv --out same.csv --checkpoint ./same.csv", "the same file as --out"),
        (f"train {MODEL} --resume run.npz --out run.npz", "overwrite an input"),
        (f"solve {MODEL} --total --out link.csv", "overwrite an input"),
        ("solve m.tra --total --out m.lab", "overwrite an input"),
        ("convert m.tra m.TRA", "overwrite an input"),
    ],
)
def test_an_output_is_refused_before_the_input_is_read(run, line, message):
    Path("link.csv").hardlink_to(MODEL)
    for name in ("m.tra", "m.lab", "run.npz"):
        Path(name).touch()
    before = sorted(Path().iterdir())
    result = run(line)
    assert result.code == 2
    assert message in result.err
    assert sorted(Path().iterdir()) == before


@pytest.mark.parametrize(
    "line",
    [
        f"solve {MODEL} --discount 0.9",
        f"evaluate {MODEL} policy.csv --discount 0.9",
        f"evaluate {LOG} policy.csv --discount 0.9 --pairs maintenance_pairs.csv",
        f"learn {LOG} --discount 0.9 --pairs maintenance_pairs.csv --baseline policy.csv",
        f"compare {MODEL} {MODEL} --discount 0.9",
        f"compare {MODEL} --policy policy.csv --loss 100 --discount 0.9",
        f"inspect {MODEL} policy.csv",
        f"train {MODEL} --discount 0.9 --steps 10",
        f"certify {MODEL} --discount 0.9 --width 1e6 --pairs maintenance_pairs.csv",
        f"simulate {MODEL} policy.csv --steps 10",
        f"convert {MODEL} model.npz",
        f"plan {MODEL} --discount 0.9 --accuracy 1e6",
    ],
    ids=lambda line: line.split()[0],
)
def test_every_command_takes_an_encoding(run, line):
    rows = "state,action\ngood,run\nworn,service\npoor,service\nfailed,replace\n"
    Path("policy.csv").write_text(rows)
    for path in Path().glob("*.csv"):
        path.write_bytes(path.read_text().replace("worn", "usé").encode("cp1252"))
    refused = run(line)
    assert refused.code == 2
    assert "--encoding" in refused.err
    assert run(f"{line} --encoding cp1252").code == 0


def test_a_label_that_standard_output_cannot_encode(tmp_path):
    path = tmp_path / "model.csv"
    path.write_bytes("state,action,next_state,probability,reward\nя,go,я,1,1\n".encode())
    command = [sys.executable, "-m", "certmdp", "solve", path, "--discount", "0.5"]
    variables = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert b"\\u044f" in subprocess.check_output(command, env=variables)
