import numpy as np
import polars as pl
import pytest

from certmdp.errors import InputError
from certmdp.tables import read_table, write_table

LABELS = ["=1+1", "+a", "-", "-1", "@x", "'", "'a", "'=a", "''-1", "'-1", "\tx", "\rx", "NA", "01"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".TSV.GZ", ".parquet"])
def test_round_trip(tmp_path, suffix):
    labels = [*LABELS, 'a,"b";\tc', "two\nlines", "a\r\nb"]
    if suffix == ".parquet":
        labels = [label.strip() for label in labels]
    rng = np.random.default_rng(0)
    values = rng.normal(size=len(labels)) * 10.0 ** rng.integers(-300, 300, len(labels))
    single = rng.random(len(labels), dtype=np.float32)
    path = tmp_path / f"out{suffix}"
    write_table(pl.DataFrame({"state": labels, "value": values, "single": single}), path)
    table = read_table(path, ["state", "value", "single"], what="policy")
    assert table.labels("state").to_list() == labels
    assert table.numbers("value").tolist() == values.tolist()
    assert table.numbers("single").tolist() == single.tolist()
    assert path.read_bytes().startswith(b"\x1f\x8b") == suffix.lower().endswith(".gz")


def test_formulas_stay_text(tmp_path):
    cells = pl.Series(["=A1", "-1", "-1+A1", None], dtype=pl.Categorical)
    write_table(pl.DataFrame({"=h": cells, "n": [-1, 2, 3, 4]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "'=h,n\n'=A1,-1\n-1,2\n'-1+A1,3\n,4\n"


@pytest.mark.parametrize("name", ["out.xlsx", "missing/out.csv", ""])
def test_unwritable(tmp_path, name):
    with pytest.raises(InputError, match="Cannot write"):
        write_table(pl.DataFrame({"a": [1]}), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_only_a_frame_is_written(tmp_path):
    with pytest.raises(InputError, match="Cannot write a dict"):
        write_table({"a": "b"}, tmp_path / "out.csv")
