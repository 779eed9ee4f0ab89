import sys
from datetime import datetime

import pytest
import xlsxwriter

from certmdp.errors import InputError
from certmdp.tables import read_table

HEADER = ["State", "reward"]


def read(tmp_path, **sheets):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return read_table(path, ["state", "reward"], ["time", "terminated"], what="model")


def test_cells_as_shown_with_all_their_digits(tmp_path):
    rows = [
        [],
        ["Title"],
        [*HEADER, "time", "terminated"],
        [1, 1 / 3, datetime(2024, 2, 1), True],
        [],
        ["01", 1e-12, datetime(2024, 1, 2, 3, 4)],
        ["NA", "25%", datetime(2024, 3, 1), 0],
    ]
    table = read(tmp_path, empty=[], notes=[["state of the art"]], data=rows)
    assert table.rows.tolist() == [4, 6, 7]
    assert table.labels("state").to_list() == ["1", "01", "NA"]
    assert table.numbers("reward").tolist() == [1 / 3, 1e-12, 0.25]
    assert table.times("time").argsort().tolist() == [1, 0, 2]
    assert table.flags("terminated").tolist() == [True, False, False]


def test_two_fitting_sheets_need_a_name(tmp_path):
    old, new = [HEADER, ["a", 1]], [HEADER, ["a", 2]]
    assert read(tmp_path, old=old, Model=new).numbers("reward").tolist() == [2]
    with pytest.raises(InputError, match="'old' and 'new' both have the columns"):
        read(tmp_path, old=old, new=new)


@pytest.mark.parametrize(("rows", "message"), [([], "no column 'state'"), ([HEADER], "no rows")])
def test_empty_sheets(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, data=rows)


@pytest.mark.parametrize("module", ["fastexcel", "pyarrow"])
def test_missing_extra(module, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r'pip install "\.\[excel\]"'):
        read(tmp_path, data=[HEADER])


def test_error_cells_do_not_pass_as_empty(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([[*HEADER, "ratio"], ["a", 1], ["b"]], 2):
            sheet.write_row(number, 1, row)
        sheet.write_formula(3, 3, "=NA()", None, "#N/A")
        sheet.write_formula(4, 2, "=1/0", None, "#DIV/0!")
    assert len(read_table(path, ["state"], what="model")) == 2
    with pytest.raises(InputError, match="row 5, column 'reward': the cell shows an error"):
        read_table(path, HEADER, what="model")
