import gzip

import polars as pl
import pytest

from certmdp.errors import InputError
from certmdp.files import unpacking
from certmdp.tables import read_batches, read_table, reading

CLEAN = "state,next_state,reward\nNA,01,0.5\ncafé,None,-2\n"


def read(tmp_path, content, **options):
    path = tmp_path / "model[1].csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, ["state", "next_state"], ["reward", "count"], what="model", **options)


SAVED = {
    "clean": (CLEAN, [2, 3]),
    "semicolons": (CLEAN.replace(",", ";").replace(".", ","), [2, 3]),
    "tabs": (CLEAN.replace(",", "\t"), [2, 3]),
    "pipes": (CLEAN.replace(",", "|"), [2, 3]),
    "declared": ("sep=;\n" + CLEAN.replace(",", ";"), [3, 4]),
    "declared colon": ("sep=:\n" + CLEAN.replace(",", ":"), [3, 4]),
    "bom": ("\ufeff" + CLEAN, [2, 3]),
    "crlf": (CLEAN.replace("\n", "\r\n\r\n"), [3, 5]),
    "cr": (CLEAN.replace("\n", "\r"), [2, 3]),
    "cr before crlf": (CLEAN.replace("\n", "\r\r\n", 1), [3, 4]),
    "cr then lf": (CLEAN.replace("\n", "\r", 1), [2, 3]),
    "no last line end": (CLEAN.rstrip(), [2, 3]),
    "titles": ('Our 5" model, by state\n\n' + CLEAN, [4, 5]),
    "title like a zlib stream": ("x^2 costs\n" + CLEAN, [3, 4]),
    "empty rows": (CLEAN.replace("\n", "\n,,\n \n"), [4, 7]),
    "empty columns": (CLEAN.replace("\n", ",,\n"), [2, 3]),
    "empty columns in rows only": (CLEAN.replace("0.5", "0.5,,"), [2, 3]),
    "empty columns in header only": (CLEAN.replace("reward", "reward,,"), [2, 3]),
    "spaces": (CLEAN.replace(",", " , "), [2, 3]),
    "quotes": ('"state","next_state",reward\n"NA","01","0.5"\n"café",None,-2\n', [2, 3]),
    "spaced quotes": ('state, "next_state",reward\n"NA" , "01",0.5\ncafé,None,-2\n', [2, 3]),
    "header spelling": (CLEAN.replace("state,next_state", " STATE,Next-State"), [2, 3]),
    "joined": (CLEAN.replace("café", "\ufeffState,Next state,reward\ncafé"), [2, 4]),
    "notes": ('x,state,next_state,reward\n"a\nb",NA,01,.5\n5" nail,café,None,-2\n', [2, 4]),
    "gzip": (gzip.compress(CLEAN.encode()), [2, 3]),
}


@pytest.mark.parametrize(("content", "rows"), SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(tmp_path, content, rows):
    table = read(tmp_path, content)
    assert table.labels("state").to_list() == ["NA", "café"]
    assert table.labels("next_state").to_list() == ["01", "None"]
    assert table.numbers("reward").tolist() == [0.5, -2]
    assert table.rows.tolist() == rows
    assert table.where(1) == f"{tmp_path / 'model[1].csv'}, row {rows[1]}"
    assert (len(table), "reward" in table, "count" in table) == (2, True, False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("state,next_state", "no rows"),
        ("state,next_state\n,\n\n", "no rows"),
        ("state,nxt_state\na,b\n", "Did you mean 'nxt_state'. The columns are: 'state', 'nxt_s"),
        ("Title\nfrom;to\na;b\n", "row 2: there is no column 'state'.*'from', 'to'"),
        ("state,State,next_state\na,b,c\n", "'state' and 'State' both match"),
        (CLEAN + "a,b,0,5\n", "row 4: the header has 3 columns, but this row has 4"),
        (CLEAN + "a,b\n", "row 4: the header has 3 columns, but this row has 2"),
        ("state,next_state,note\na,b,c,d\n", "row 2: the header has 3"),
        (CLEAN + 'a,b,"1\nc,d,2\n', "row 4: a quote is never closed"),
        (CLEAN + "next_state,state,reward\n", "row 4: the header is repeated"),
        (CLEAN.encode("cp1252"), "row 3: the text is not 'utf-8'.*--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged or cut off"),
        (b"PAR1\0\0", "cannot be read"),
        (b"PK\x03\x04\0\0", "cannot be read as an Excel"),
    ],
)
def test_refusals_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_named_encoding(tmp_path, encoding):
    assert read(tmp_path, CLEAN.encode(encoding), encoding=encoding).labels("state")[1] == "café"


@pytest.mark.parametrize("encoding", ["utf-9", "hex"])
def test_unknown_encoding(tmp_path, encoding):
    with pytest.raises(InputError, match="not a text encoding"):
        read(tmp_path, CLEAN, encoding=encoding)


@pytest.mark.parametrize("name", ["missing.csv", "", "*.csv"])
def test_paths_are_literal_files(tmp_path, name):
    read(tmp_path, CLEAN)
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path / name, ["state"], what="log")


def test_a_row_with_only_other_columns_is_not_blank(tmp_path):
    table = read(tmp_path, "state,next_state,note\na,b,\n,,lost\n")
    assert table.labels("state", allow_empty=True).to_list() == ["a", None]
    with pytest.raises(InputError, match="row 3, column 'state': the cell is empty"):
        table.labels("state")


def test_labels_may_be_column_names(tmp_path):
    assert len(read(tmp_path, "state,next_state\nstate,state\nstate,b\n")) == 2


def test_gzip_limit(tmp_path, monkeypatch):
    packed = gzip.compress(CLEAN.encode())
    monkeypatch.setattr(unpacking, "_MOST_KEPT_BYTES", 10)
    monkeypatch.setattr(unpacking, "MOST_UNPACKED_BYTES", len(CLEAN.encode()))
    assert len(read(tmp_path, packed)) == 2
    monkeypatch.setattr(unpacking, "MOST_UNPACKED_BYTES", len(CLEAN.encode()) - 1)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(tmp_path, packed)


OPTIONAL = ["reward", "next_state", "episode", "time", "terminated", "count", "probability"]


@pytest.mark.parametrize(
    "header", ["rewards", "termnated", "Next States", "tiem", "counts", "probabilities", "reword"]
)
def test_near_miss_of_an_optional_column(header):
    with pytest.raises(InputError, match=f"'{header}' would be ignored. Did you mean"):
        read_table(pl.DataFrame({"action": [1], header: [1]}), ["action"], OPTIONAL, what="log")


def test_other_columns_are_no_near_miss():
    others = "state start time_of_day month period reward_low country county account discount"
    frame = pl.DataFrame({name: [1] for name in [*others.split(), "reward2", "tile", "action"]})
    assert len(read_table(frame, ["action"], OPTIONAL, what="log")) == 1


def test_a_name_may_be_asked_for_twice():
    frame = pl.DataFrame({"bus id": [7], "rewards": [1]})
    table = read_table(frame, ["bus_id", "Bus ID", "bus_id", "rewards"], ["reward"], what="log")
    assert table.labels("bus_id")[0] == table.labels("Bus ID")[0] == 7


@pytest.mark.parametrize(("content", "rows"), SAVED.values(), ids=SAVED)
def test_batches_hold_the_same_rows(tmp_path, monkeypatch, content, rows):
    monkeypatch.setattr(reading, "BATCH_CHARACTERS", 1)
    read(tmp_path, content)
    columns = ["state", "next_state"]
    tables = list(read_batches(tmp_path / "model[1].csv", columns, what="log", repeating=columns))
    assert [row for table in tables for row in table.rows] == rows
    assert [label for table in tables for label in table.labels("state")] == ["NA", "café"]


def test_both_encodings_of_an_accent_are_one_label(tmp_path):
    table = read(tmp_path, "state,next_state\ncaf\u00e9,a\ncafe\u0301,a\n")
    assert table.labels("state").to_list() == ["caf\u00e9"] * 2
