"""Every reader of tables gives the same result for each way in which people save them."""

import gzip
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import certmdp as cm

GOAL = cm.Discounted(0.9)
PAIRS = {("new", "run"): 100.5, ("usé", "run"): 10.0, ("usé", "fix it"): -30.25}
LAW = [
    ("new", "run", "new", 0.75),
    ("new", "run", "usé", 0.25),
    ("usé", "run", "usé", 0.75),
    ("usé", "run", "new", 0.25),
    ("usé", "fix it", "new", 1.0),
]


def frame(rows, names):
    return pl.DataFrame(list(rows), schema=names.split(), orient="row")


def history():
    rng, state = np.random.default_rng(0), "new"
    for day in range(60):
        action = "run" if state == "new" or rng.random() < 0.5 else "fix it"
        yield date(2024, 1, 20) + timedelta(day), state, action, PAIRS[state, action], False
        moves = action == "fix it" or rng.random() < 0.25
        state = {"new": "usé", "usé": "new"}[state] if moves else state


TABLES = {
    "model": frame(
        ((*row, PAIRS[row[:2]], row[2] != row[0] == "usé") for row in LAW),
        "state action next_state probability reward terminated",
    ),
    "policy": frame(
        [("new", "run", 1.0), ("usé", "run", 0.25), ("usé", "fix it", 0.75)],
        "state action probability",
    ),
    "log": frame(history(), "time state action reward terminated"),
    "pairs": frame(((*pair, reward) for pair, reward in PAIRS.items()), "state action reward"),
    "support": frame(LAW, "state action next_state probability"),
    "tied": frame(
        ((s, a, "stay" if s == t else "move", t) for s, a, t, _ in LAW[:4]),
        "state action outcome next_state",
    ),
}


def result(what, source, encoding="utf-8"):
    given, options = TABLES | {what: source}, {"encoding": encoding}
    if what in ("model", "policy"):
        mdp = cm.MDP.from_table(given["model"], start="new", **options)
        found = cm.evaluate(mdp, given["policy"], GOAL, **options)
    else:
        declared = {name: given[name] for name in {"pairs", what} - {"log"}}
        known = cm.Known(**declared, start="new", **options)
        found = cm.learn(cm.read_log(given["log"], **options), GOAL, known=known)
    return dict(found.policy), (found.start.lower, found.start.upper)


def european(table, path):
    table = table.rename(lambda name: name.replace("_", " ").title())
    text = table.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    text = "Pump records;;\n\n" + text.replace(";", " ; ").replace("\n", "\n;;\n", 2)
    path.write_bytes(text.replace("\n", "\r\n").replace("true", "TRUE").encode("utf-8-sig"))


def typed_by_hand(table, path):
    text = table.write_csv(separator="\t", date_format="%b %d, %Y")
    for plain, typed in {"\t0.25": "\t25%", "\t0.75": "\t3/4", "true": "yes", "false": "0"}.items():
        text = text.replace(plain, typed)
    path.write_text(text.replace("-30.25", "30.25-"), encoding="utf-8")


FORMS = {
    "european": european,
    "typed by hand": typed_by_hand,
    "unsorted": lambda table, path: table.sample(fraction=1, shuffle=True, seed=1).write_csv(path),
    "cp1252": lambda table, path: path.write_bytes(table.write_csv().encode("cp1252")),
    "gzip": lambda table, path: path.write_bytes(gzip.compress(table.write_csv().encode())),
    "parquet": lambda table, path: table.write_parquet(path),
    "excel": lambda table, path: table.write_excel(path, position="B3"),
}


@pytest.mark.parametrize("what", TABLES)
def test_every_form_gives_the_same_result(tmp_path, what):
    table, path = TABLES[what], tmp_path / "table.xlsx"  # the content decides the format
    policy, bounds = result(what, table)
    found = {"pandas": result(what, pd.DataFrame(table.to_dict(as_series=False)))}
    for form, save in FORMS.items():
        save(table, path)
        found[form] = result(what, path, "cp1252" if form == "cp1252" else "utf-8")
    assert found == dict.fromkeys(found, (policy, pytest.approx(bounds, rel=1e-5)))


@pytest.mark.parametrize("what", TABLES)
def test_typos_get_a_suggestion(what):
    table = TABLES[what]
    with pytest.raises(cm.InputError, match="Did you mean 'acton'"):
        result(what, table.rename({"action": "acton"}))
    for column, typo in [("state", "neww"), ("action", "Run")]:
        with pytest.raises(cm.InputError, match="Did you mean"):
            result(what, table.with_columns(table[column].clone().scatter(0, typo)))
