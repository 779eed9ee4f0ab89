import gzip
import logging
import weakref

import numpy as np
import polars as pl
import pytest

import certmdp as cm
from certmdp.model.labels import MISSING, label_text
from certmdp.offline import counting
from certmdp.tables import reading


def read(tmp_path, text, **columns):
    (path := tmp_path / "log.csv").write_text(text.replace(" ", "\n"))
    return cm.read_log(path, **columns)


def steps(log):
    return log.table().select("state", "action", "next_state", "terminated", "count").rows()


def starts(log):
    return {log.states[state]: count for state, count in log.starts["state", "count"].rows()}


def test_a_step_leads_to_the_next_row_of_its_own_episode(tmp_path):
    log = read(tmp_path, "bus,bin,action 1,a,x 2,b,y 1,b,x 2,a,y 1,c,", state="bin", episode="bus")
    assert steps(log) == [
        ("a", "x", "b", False, 1),
        ("b", "x", "c", False, 1),
        ("b", "y", "a", False, 1),
    ]
    assert starts(log) == {"a": 1, "b": 1}


def test_rows_are_ordered_by_their_time(tmp_path):
    log = read(tmp_path, "state,action,time c,,01/02/2024 a,x,30/01/2024 b,x,31/01/2024")
    assert steps(log) == [("a", "x", "b", False, 1), ("b", "x", "c", False, 1)]


def test_no_step_is_made_up_across_a_gap_in_time(tmp_path):
    log = read(tmp_path, "state,action,time a,x,1 a,x,2 a,x,3 a,x,4 b,x,9 b,,10")
    assert steps(log) == [("a", "x", "a", False, 3), ("b", "x", "b", False, 1)]
    assert "row 5" in log.notes[0]
    assert starts(log) == {"a": 1}


def test_flags_end_episodes_and_truncation_is_not_termination(tmp_path):
    rows = "a,x,1,0 z,,0,0 a,y,0,0 z,,1,0 a,x,0,1 b,,0,0 b,x,0,0 a,x,0,1"
    log = read(tmp_path, f"state,action,terminated,truncated {rows}")
    assert steps(log) == [
        ("a", "x", "b", False, 1),
        ("a", "x", "z", True, 1),
        ("a", "y", "z", True, 1),
        ("b", "x", "a", False, 1),
    ]
    assert starts(log) == {"a": 3, "b": 1}


def test_cut_off_steps_are_kept_where_dropping_them_would_favour_termination(tmp_path):
    log = read(
        tmp_path,
        "episode,state,action,reward,terminated "
        + " ".join(f"{episode},a,x,-1,{episode % 2}" for episode in range(2000)),
    )
    learned = cm.learn(log, cm.Discounted(0.9), known=cm.Known(reward_range=(-1, 0), start="a"))
    assert learned.start.lower <= -1 / (1 - 0.9 / 2) <= learned.start.upper
    assert "1,000 step(s)" in learned.notes[0]


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("state,action,next_state a,x,b b,x,a", {"a": 1}),
        ("state,action,next_state a,x,b a,x,b", {}),
        ("episode,state,action,next_state 1,b,x,c 1,a,x,b", {}),
        ("episode,state,action,next_state,count 1,a,x,b,5", {}),
    ],
)
def test_starts_are_taken_only_from_whole_histories(tmp_path, text, known):
    assert starts(read(tmp_path, text)) == known


def test_a_renamed_column_gives_up_the_role_of_its_name(tmp_path):
    log = read(tmp_path, "count,action 3,x 4,", state="count")
    assert steps(log) == [("3", "x", "4", False, 1)]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("", {}, "empty"),
        ("state,act a,x", {}, "action"),
        ("state,action,bus a,x,1", {"episode": "buss"}, "Did you mean 'bus'"),
        ("state,action a,x", {}, "no complete step"),
        ("state,action a,x b, a,x b,x", {}, "row 3: the action is empty"),
        ("state,action,next_state a,x, a,x,b", {}, "row 2: the next state is empty"),
        ("state,action,next_state,count a,x,b,1.5", {}, "row 2: the count"),
        ("state,action,count a,x,2 b,x,1", {}, "row 2.*next_state"),
        ("state,action,time a,x,1 b,x,1", {}, "row 3 has the same 'time' as row 2"),
    ],
)
def test_a_bad_log_is_refused(tmp_path, text, columns, message):
    with pytest.raises(cm.InputError, match=message):
        read(tmp_path, text, **columns)


def test_a_state_may_have_several_columns(tmp_path):
    text = "age,km,action,next_age,next_km 10,2,x,9,3 9,3,x,10,2 10,2,y,,"
    log = read(tmp_path, text, state=["age", "km"])
    assert log.headers["state"] == ("age", "km")
    assert log.states.labels == (("9", "3"), ("10", "2"))
    assert [step[:3] for step in steps(log)] == [
        ("(9, 3)", "x", "(10, 2)"),
        ("(10, 2)", "x", "(9, 3)"),
    ]
    for spelling in [("10", "2"), (10, 2), (10.0, " 2"), "(10, 2)", " (10,2)"]:
        assert log.states.find(spelling) == 1
    assert log.states.find("10, 2") == MISSING
    assert label_text((" a", (1, 2))) == "(a, (1, 2))"
    renamed = read(
        tmp_path, text.replace("next_", "to_"), state=["age", "km"], next_state=["to_age", "to_km"]
    )
    assert steps(renamed) == steps(log)


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("a,b,action,next_a 1,2,x,1", {}, "only some of the columns 'next_a', 'next_b'"),
        ("a,b,action,next_a,next_b 1,2,x,1,", {}, "row 2, column 'next_b'"),
        ("a,b,action,c 1,2,x,1", {"next_state": "c"}, "one column for each"),
        ("a,b,action 1,2,x", {"state": ["a", "a"]}, "once"),
        ("a,b,action 1,2,x", {"state": []}, "once"),
    ],
)
def test_parts_of_states_must_fit(tmp_path, text, columns, message):
    with pytest.raises(cm.InputError, match=message):
        read(tmp_path, text, **{"state": ["a", "b"], **columns})


def test_states_whose_texts_are_alike_stay_apart(tmp_path):
    log = read(tmp_path, "a;b;action;next_a;next_b 1,5;2;x;1;5,2", state=["a", "b"])
    assert len(log.states) == 2


def test_one_renamed_state_column_finds_its_successor(tmp_path):
    for successor in ("next_bin", "next_state"):
        log = read(tmp_path, f"bin,action,{successor} a,x,b", state="bin")
        assert steps(log) == [("a", "x", "b", False, 1)]


def files(tmp_path, *texts):
    paths = [tmp_path / f"{number}.csv" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text.replace(" ", "\n"))
    return paths


def test_logs_add_up_in_any_order_and_no_step_joins_them(tmp_path):
    (path,) = files(tmp_path, "episode,state,action 1,2,x 1,10,x")
    frame = pl.DataFrame({"episode": 2, "state": [2, 10, 1], "action": "x"})
    first, second = cm.read_log(path), cm.read_log(frame)
    for log in [
        first + second,
        sum([second, first]),
        cm.Log.merge([first, second]),
        cm.read_log([frame, path]),
    ]:
        assert steps(log) == [(2, "x", 10, False, 2), (10, "x", 1, False, 1)]
        assert starts(log) == {2: 2}
        assert log.notes == ()


def test_refusals_name_the_right_file(tmp_path):
    paths = files(tmp_path, *(f"state,action,next_state,reward a,x,a,0 a,x,a,{r}" for r in (1, 7)))
    with pytest.raises(cm.InputError, match=r"1\.csv, row 3"):
        cm.learn(cm.read_log(paths), cm.Discounted(0.5), known=cm.Known(reward_range=(0, 1)))


NAMED, UNNAMED = "episode,state,action,truncated", "state,action,truncated"


@pytest.mark.parametrize(
    ("first", "second", "doubt"),
    [
        (f"{NAMED} 1,a,x,0 1,b,,0", f"{NAMED} 2,b,x,0 2,a,,0", None),
        (f"{NAMED} 1,a,x,0 1,b,,0", f"{NAMED} 1,b,x,0 1,a,,1", "episode '1' of"),
        (f"{NAMED} 1,a,x,1 1,b,,0", f"{NAMED} 1,b,x,0 1,a,,1", None),
        (f"{UNNAMED} a,x,0 b,,0", f"{UNNAMED} b,x,0 a,,1", "the last episode of"),
        (f"{UNNAMED} a,x,0 b,,1", f"{UNNAMED} b,x,0 a,,1", None),
        (f"{NAMED} 1,a,x,0 1,b,,0", f"{UNNAMED} b,x,0 a,,1", "episode '1' of"),
        (f"{NAMED} 1,a,x,0 1,b,,1", "state,action,next_state,count a,x,b,3", "does not show"),
    ],
)
def test_starts_of_several_logs_must_be_beyond_doubt(tmp_path, first, second, doubt):
    paths = files(tmp_path, first, second)
    for log in (cm.read_log(paths), cm.read_log(paths[::-1])):
        assert starts(log) == ({} if doubt else {"a": 1, "b": 1})
        assert doubt in log.notes[0] if doubt else not log.notes


def test_cut_off_steps_are_kept_if_any_file_ends_unseen(tmp_path):
    header = "episode,state,action,terminated"
    cut, ended = map(cm.read_log, files(tmp_path, f"{header} 1,a,x,0 1,a,x,0", f"{header} 2,a,x,1"))
    assert steps(cut) == [("a", "x", "a", False, 1)]
    assert ("a", "x", None, False, 1) in steps(cut + ended)
    assert "0.csv, row 3: 1 step(s)" in (ended + cut).notes[0]


def test_logs_that_cannot_be_added_are_refused(tmp_path):
    header = "state,action,next_state"
    plain, ending, unending = files(
        tmp_path, f"{header} a,x,b", f"{header},terminated a,x,b,1", f"{header},terminated a,x,b,0"
    )
    assert cm.read_log([plain, unending]).may_terminate
    frame = pl.read_csv(plain)
    for sources, message in [
        ([plain, ending], r"0\.csv has no terminated column"),
        ([plain, f"{tmp_path}/./0.csv"], "given twice"),
        ([frame, frame], "given twice"),
        ([], "empty"),
    ]:
        with pytest.raises(cm.InputError, match=message):
            cm.read_log(sources)
    log = cm.read_log(frame)
    with pytest.raises(cm.InputError, match="given twice"):
        log + log


def test_a_copy_of_a_file_is_noted(tmp_path):
    log = cm.read_log(files(tmp_path, *2 * ["state,action,next_state,count a,x,b,500"]))
    assert "1.csv looks like a copy of" in log.notes[0]


def histories(seed):
    """Interleaved units, whose episodes end in every way that a log allows."""
    rng, rows, states = np.random.default_rng(seed), [], [0, 1, 2]
    for time in range(60):
        unit, reached, ending = rng.integers([3, 4, 10]).tolist()
        step = (unit, time, states[unit], "xy"[time % 2], reached, rng.integers(3) / 4)
        rows.append((*step, ending == 0, ending == 1))
        if ending in (1, 2):
            rows.append((unit, time, reached, None, None, None, ending == 2, False))
        states[unit] = reached if ending > 2 else int(rng.integers(2))
    names = "episode time state action next_state reward terminated truncated"
    return pl.DataFrame(rows, names.split(), orient="row")


def contents(log):
    frames = log.counts, log.starts, log.links(), log.periods()
    return log.states.labels, log.notes, [frame.sort(pl.all()).write_csv() for frame in frames]


@pytest.fixture
def small_batches(monkeypatch):
    def shrink():
        monkeypatch.setattr(reading, "BATCH_CHARACTERS", 200)
        monkeypatch.setattr(reading, "BATCH_ROWS", 7)

    return shrink


@pytest.mark.parametrize(
    ("name", "arrange", "streams"),
    [
        ("log.csv", lambda rows: rows, True),
        ("log.parquet", lambda rows: rows.drop("time"), True),
        ("log.csv", lambda rows: rows.sort("episode", maintain_order=True), True),
        (
            "log.csv",
            lambda rows: rows.sort(pl.col("time") // 40, "episode", maintain_order=True),
            True,
        ),
        (
            "log.csv.gz",
            lambda rows: rows.sort("episode", maintain_order=True).drop("episode", "time"),
            True,
        ),
        ("log.csv", lambda rows: rows.sort(-pl.col("time"), maintain_order=True), False),
        ("log.csv", lambda rows: rows.drop("next_state", "time"), False),
    ],
)
def test_batches_change_nothing(
    tmp_path, monkeypatch, caplog, small_batches, name, arrange, streams
):
    monkeypatch.setattr(counting, "LINKED_ROWS", 40)
    rows, path = arrange(histories(0)), tmp_path / name
    if name.endswith("parquet"):
        rows.write_parquet(path)
    else:
        path.write_bytes(
            (gzip.compress if name.endswith("gz") else bytes)(rows.write_csv().encode())
        )
    whole = cm.read_log(path)
    assert len(whole.starts) or "episode" not in rows
    small_batches()
    with caplog.at_level(logging.INFO):
        assert contents(cm.read_log(path)) == contents(whole)
    assert ("in one piece" not in caplog.text and "read up to row" in caplog.text) == streams


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("a,x,a,lots", "row 102, column 'reward'"),
        (",x,a,1", "row 102, column 'state'"),
        ("a,x,,1 a,x,a,1", "row 102: the next state is empty"),
        ("a,x,a", "row 102: the header has 4"),
        ('a,x,"a,1', "row 102: a quote is never closed"),
        ('a,x,a,"2,5"', "row 2, column 'reward': '1.234' is ambiguous"),
    ],
)
def test_late_batches_name_their_bad_row(tmp_path, small_batches, last, message):
    small_batches()
    with pytest.raises(cm.InputError, match=message):
        read(
            tmp_path,
            "state,action,next_state,reward " + "a,x,a,1.234 " * 20 + "a,x,a,1 " * 80 + last,
        )


def test_a_late_batch_settles_the_decimal_mark(tmp_path, small_batches):
    small_batches()
    log = read(tmp_path, "state;action;next_state;reward " + "a;x;a;1.234 " * 50 + "a;x;a;0,5")
    assert log.counts["reward"].to_list() == [0.5, 1234]


def fleet(seed):
    """Five units that wander for 40 days."""
    walk = np.random.default_rng(seed).integers(3, size=(5, 41))
    episode, time = np.divmod(np.arange(200), 40)
    steps = {"state": walk[:, :-1].ravel(), "action": 0, "next_state": walk[:, 1:].ravel()}
    return pl.DataFrame({"episode": episode, "time": time, **steps})


def test_logs_that_overlap_in_part_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(counting, "_MARKS", 80)
    rows, time = fleet(0), pl.col("time")
    rows.filter(time < 30).write_csv(early := tmp_path / "early.csv")
    with pytest.raises(cm.InputError, match=r"frame, row \d+ repeats .*early\.csv, row \d+"):
        cm.read_log([early, rows.filter(time >= 15)])
    assert len(cm.read_log([early, rows.filter(time >= 30)])) == 200


def test_a_shared_episode_and_time_is_no_proof_of_overlap():
    assert len(cm.read_log([fleet(0), fleet(1)])) == 400
    forced = fleet(0).with_columns(state=pl.col("time"), next_state=pl.col("time") + 1)
    assert len(cm.read_log([forced, forced.head(100)])) == 300
    # Without next_state, a shared row ends one history and begins the other.
    rows, time = fleet(0).drop("next_state"), pl.col("time")
    assert len(cm.read_log([rows.filter(time <= 20), rows.filter(time >= 20)])) == 195


def test_a_log_lets_go_of_its_frame_and_keeps_its_order():
    frame = fleet(0)
    alive, walked, log = weakref.ref(frame), frame["state"].to_list(), cm.read_log(frame)
    del frame
    assert alive() is None
    assert [log.sources[0].states[at] for at in log.sources[0].one_by_one()["state"]] == walked


def test_labels_that_fall_together_in_the_declarations_are_refused(tmp_path):
    log = read(tmp_path, "state,action,next_state 1,x,1.0")
    known = cm.Known(pairs=pl.DataFrame({"state": [1.0], "action": "x"}))
    with pytest.raises(cm.InputError, match="several state labels match"):
        cm.learn(log, cm.Discounted(0.5), known=known)


def test_labels_that_look_alike_get_a_note(tmp_path):
    log = read(tmp_path, "state,action,next_state,reward A+,run,A-,1 A-,RUN.,A+,0")
    (note,) = cm.learn(log, cm.Discounted(0.5)).notes
    assert "actions 'RUN.' and 'run' count as two" in note


def test_a_missing_column_says_how_to_name_ones_own():
    frame = pl.DataFrame({"state": ["a", "a"], "Condition": ["x", "y"]})
    with pytest.raises(cm.InputError, match=r"no column 'action'\. The columns .* --state COLUMN"):
        cm.read_log(frame)
