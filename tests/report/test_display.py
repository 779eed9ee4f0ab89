"""Notebooks and terminals."""

import io
import pickle

import polars as pl
import pytest
from rich.console import Console

import certmdp as cm
from certmdp.report.terminal import print_solution
from tests.report.conftest import DISCOUNTED, HOSTILE, Page


def printed(solution):
    print_solution(solution, Console(file=(file := io.StringIO()), width=200))
    return file.getvalue()


def test_every_result_shows_in_a_notebook(pumps, thin, unbounded, certified, run):
    sampled = cm.train(pumps, cm.MonteCarlo(discount=0.5), steps=200, max_episode_steps=20)
    for result, words in [
        (thin, "Warning: The bounds are wide"),
        (unbounded, unbounded.advice),
        (certified, f"{certified.steps:,} steps of the simulator"),
        (cm.solve(pumps, cm.Horizon(12)), "These actions are for the first step"),
        (thin.policy, "good run"),
        (run, "The policy is an estimate."),
        (sampled, "with approximate intervals"),
        (cm.simulate(pumps, steps=50), "... and 40 more rows."),
        (cm.compare(pumps, pumps, DISCOUNTED), "supports agree"),
        (cm.inspect(pumps), "transitions 15"),
    ]:
        assert words in Page(result._repr_html_()).text


def test_an_experiment_is_summed_up_and_stays_a_frame(curves):
    header, first, _ = Page(curves._repr_html_()).rows
    shown = dict(zip(header, first, strict=True))
    last = curves.filter(agent="_a $x^$", step=300)["regret"].to_numpy()
    assert float(shown["mean regret"]) == pytest.approx(last.mean(), rel=1e-5)
    assert float(shown["its standard error"]) == pytest.approx(last.std(ddof=1) / 5**0.5, rel=1e-5)
    assert isinstance(curves, pl.DataFrame)
    assert pickle.loads(pickle.dumps(curves)).equals(curves)
    assert "total_reward" in curves.drop("regret")._repr_html_()


def test_a_million_states_stay_short(million):
    assert len(repr(million)) + len(repr(million.policy)) < 300
    assert len(printed(million).splitlines()) < 30
    assert "999,980 more rows" in printed(million)
    assert len(million._repr_html_()) < 10_000
    assert len(str(cm.Reach(tuple(range(10**5))))) < 200


def test_labels_are_not_obeyed(hostile):
    text, cell = printed(hostile), Page(hostile._repr_html_())
    assert r"[red]a[/]\x1b[2J" in text
    assert not {"\x1b", "\u202e"} & set(text + repr(hostile.policy) + cell.text)
    assert cell.rows[1][0] == HOSTILE[0]
    assert "mathjax_ignore" in cell.tags[0][1]["class"]
