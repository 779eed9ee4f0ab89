import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import certmdp as cm
from certmdp.offline.dependence import Check
from certmdp.report.scale import Scale
from tests.report.conftest import DISCOUNTED, HOSTILE, KNOWN, Page

RESULTS = ["learned", "thin", "unbounded", "certified", "hostile", "million", "run"]
BEST = {"good": "run", "worn": "service", "poor": "service", "failed": "replace"}


def ends(bar):
    return [float(bar[name].rstrip("%")) for name in ("x1", "x2")]


def test_the_demo_has_all_that_a_manager_needs(page, learned):
    shown = page(learned, title="Pumps")
    advice = shown.sections["Recommendation"]
    assert advice.startswith("Adopt this policy: it is better than current practice.")
    assert "service in states worn, poor" in advice
    margin = float(re.search(r"higher by at least ([\d.]+)\.$", advice)[1])
    assert 0.9 < margin / (learned.start.lower - learned.practice.upper) <= 1
    assert "Warnings" not in shown.sections
    assert all(each in shown.sections["What this assumes"] for each in learned.assumptions)
    assert learned.advice in shown.sections["What to collect next"]
    assert ["state", "action", "lower", "estimate", "upper", "samples"] in shown.rows
    for state, action, lower, _, upper, _ in shown.rows[1:5]:
        assert action == BEST[state]
        assert float(lower) <= learned.at(state).lower < learned.at(state).upper <= float(upper)


def test_bars_are_drawn_to_scale(page, learned):
    shown = page(learned)
    drawn = [end for bar in shown.find("line", "bar")[:2] for end in ends(bar)]
    true = [*learned.start[::2], *learned.practice[::2]]
    slope, offset = np.polyfit(true, drawn, 1)
    assert slope > 0
    assert drawn == pytest.approx(slope * np.array(true) + offset, abs=0.01)
    for tick, text in re.findall(r'<text x="(.*?)%" y="17">(.*?)<', learned._repr_html_()):
        assert float(tick) == pytest.approx(slope * float(text) + offset, abs=0.02)


def test_thin_data_recommend_nothing(page, thin):
    sections = page(thin).sections
    assert sections["Recommendation"].startswith("The data do not show")
    assert "The bounds are wide" in sections["Warnings"]
    assert "In 3 of 4 states" in sections["Where the data are thin"]
    assert "poor 6 failed 8 worn 10" in sections["Where the data are thin"]


def test_infinite_bounds_are_said_and_drawn(page, unbounded):
    shown = page(unbounded)
    assert "no finite lower or upper bound" in shown.sections["Warnings"]
    assert shown.sections["What to collect next"].startswith("The bounds are infinite because")
    assert ends(shown.find("line", "bar")[0]) == [0, 100]
    assert "An arrow means" in shown.text


def test_a_failed_check_outranks_a_good_verdict(page, learned):
    failing = replace(learned, _checks=lambda: (Check("markov", 0.0, False, "It is not Markov."),))
    sections = page(failing).sections
    assert failing.verdict == "better"
    assert sections["Recommendation"].startswith("Do not act")
    assert "It is not Markov." in sections["Warnings"]


@pytest.mark.parametrize(
    ("minimize", "advice"), [(False, "Adopt this policy"), (True, "Do not adopt this policy")]
)
def test_minimising_turns_the_verdict_round(page, records, minimize, advice):
    log = cm.read_log(records, episode="pump")
    shown = page(cm.evaluate(log, BEST, DISCOUNTED, known=KNOWN, minimize=minimize))
    assert shown.sections["Recommendation"].startswith(advice)
    assert ("Lower is better" in shown.text) == ("discounted cost" in shown.text) == minimize
    assert "any policy achieves" not in shown.text


def test_a_random_baseline_is_not_passed_off_as_practice(page, certified):
    shown = page(certified)
    assert "not compared with current practice" in shown.sections["Recommendation"]
    assert "Acting at random is worth" in shown.text
    stopped = page(replace(certified, converged=False)).sections
    assert "not shown to be close" in stopped["Recommendation"]
    assert "The steps ran out" in stopped["Warnings"]


@pytest.mark.parametrize(
    ("objective", "words"),
    [
        (DISCOUNTED, "each step counts 0.95 times as much"),
        (cm.Average(), "reward per step in the long run"),
        (cm.Total(), "the value is infinity. That says little"),
        (cm.Reach("b"), "probability of reaching 'b'"),
        (cm.Until("b"), "the target may never be reached"),
        (cm.Horizon(2), "The policy changes like this: state from step action a 1 stay"),
    ],
)
def test_every_objective_is_explained(page, objective, words):
    rows = [("a", "stay", "a", 1.0, 1.0), ("a", "go", "b", 1.0, 0.0), ("b", "stay", "b", 1.0, 3.0)]
    frame = pl.DataFrame(
        rows, ["state", "action", "next_state", "probability", "reward"], orient="row"
    )
    assert words in page(cm.solve(cm.MDP.from_table(frame), objective)).text


def test_models_are_not_flattered(page, pumps):
    def advice(solution):
        return page(solution).sections["Recommendation"]

    solution, rough = cm.solve(pumps, DISCOUNTED), pumps.within(relative=0.2)
    assert advice(solution).startswith("If the model is right")
    assert "stopped early" in advice(replace(solution, converged=False))
    assert "worst case" in advice(cm.solve(rough, DISCOUNTED))
    assert "expect to do worse" in advice(cm.solve(rough, DISCOUNTED, nature="for"))
    mixed = BEST | {"worn": {"run": 0.25, "service": 0.75}}
    assert "Another may be better" in advice(given := cm.evaluate(pumps, mixed, DISCOUNTED))
    assert ["worn", "run", "0.25"] in [row[:3] for row in page(given).rows]
    exact = cm.solve(pumps, DISCOUNTED, exact=True)
    assert f"exactly {exact.start.value} " in page(exact).text


def test_runs_and_comparisons_have_pages(page, run, pumps):
    assert page(run).sections["Recommendation"].startswith("Nothing is guaranteed")
    assert "loses at most" in page(cm.compare(pumps, pumps, DISCOUNTED)).sections["Recommendation"]


@pytest.mark.parametrize("name", RESULTS)
def test_pages_are_small_and_self_contained(page, request, tmp_path, name):
    shown = page(request.getfixturevalue(name), title=HOSTILE[0])
    assert (tmp_path / "page.html").stat().st_size < 20_000
    assert not {"script", "link", "img", "iframe", "a"} & {tag for tag, _ in shown.tags}
    assert not re.search(r"https?:|url\(|@import|\bnan\b", (tmp_path / "page.html").read_text())


def test_labels_stay_text(page, hostile):
    shown = page(hostile, title=HOSTILE[0])
    spelled = [*HOSTILE[:2], r"[red]a[/]\x1b[2J", r"_{{ 7*7 }}\u202e"]
    assert [row[0] for row in shown.rows[1:]] == spelled
    assert shown.text.startswith(HOSTILE[0])


def test_a_page_needs_no_matplotlib(page, learned, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("matplotlib")] + ["matplotlib"]:
        monkeypatch.setitem(sys.modules, name, None)
    assert page(learned).find("line", "bar")
    with pytest.raises(cm.InputError, match=r'pip install "\.\[plot\]"'):
        learned.plot()


def test_a_failure_leaves_the_old_page(learned, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    (path := tmp_path / "page.html").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        replace(learned, _diagnostics=interrupt).report(path)
    for name in ("absent/page.html", "data.csv"):
        with pytest.raises(cm.InputError, match="Cannot write"):
            replace(learned, _diagnostics=interrupt).report(tmp_path / name)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize(
    "numbers",
    [[0, 0], [1e-300, 2e-300], [-1e308, 1e308], [1e9, 1e9 + 1e-2], [np.inf], [np.nan, 3], [0, 1]],
)
def test_an_axis_fits_any_numbers(numbers):
    scale = Scale.around(numbers)
    assert 0 < scale.high - scale.low < np.inf
    assert 1 <= len(ticks := scale.ticks()) <= 7
    assert all(scale.low <= float(text) == tick <= scale.high for text, tick in ticks.items())


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on PATH")
def test_a_browser_reads_the_page_as_it_was_meant(page, hostile, tmp_path):
    meant = page(hostile, title=HOSTILE[0])
    off = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = ["--headless", "--no-first-run", "--dump-dom", *(f"--disable-{each}" for each in off)]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    address, profile = (tmp_path / "page.html").as_uri(), f"--user-data-dir={tmp_path / 'profile'}"
    browser = subprocess.run(
        ["chromium", *flags, profile, address], capture_output=True, check=True, timeout=120
    )
    seen = Page(browser.stdout.decode())
    assert (seen.text, seen.rows) == (meant.text, meant.rows)
    assert [tag for tag, _ in seen.tags] == [tag for tag, _ in meant.tags]
