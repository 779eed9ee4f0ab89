import gymnasium
import numpy as np
import pytest
from matplotlib.figure import Figure

import certmdp as cm
from tests.report.conftest import DISCOUNTED, HOSTILE


@pytest.fixture
def ax():
    """Axes that are drawn in the end, which is when Matplotlib parses their text."""
    yield (ax := Figure(dpi=30).subplots())
    ax.figure.draw_without_rendering()


def bars(ax):
    return np.array([segment[:, 0] for segment in ax.collections[0].get_segments()])


def written(ax):
    return {text.get_position()[::-1]: text.get_text() for text in ax.texts}


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_without_axes_a_figure_is_made_and_not_shown(learned, monkeypatch):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    monkeypatch.setattr(pyplot, "show", pytest.fail)
    ax = learned.plot()
    ax.figure.draw_without_rendering()
    pyplot.close(ax.figure)
    assert bars(ax) == pytest.approx(np.c_[learned.lower, learned.upper])
    assert ax.get_yticklabels()[1].get_text() == "worn → service"
    assert legend(ax) == ["bounds at 95% confidence", "estimate"]


def test_practice(learned, ax):
    assert learned.plot("practice", ax=ax) is ax
    assert bars(ax) == pytest.approx(np.array([learned.start[::2], learned.practice[::2]]))


def test_infinite_bounds_run_to_the_edge(unbounded, ax):
    unbounded.plot(ax=ax)
    assert (bars(ax) == ax.get_xlim()).all()
    assert legend(ax)[2:] == ["to minus infinity", "to infinity"]


@pytest.mark.parametrize("options", [{}, {"shape": (2, 2)}])
def test_dollars_are_no_formula(hostile, ax, options):
    hostile.plot(ax=ax, **options)
    assert any(r"\$x^\$" in text.get_text() for text in [*ax.texts, *ax.get_yticklabels()])


def test_the_band_of_a_million_states_holds_them_all(million, ax):
    million.plot(ax=ax)
    (band,) = ax.collections[0].get_paths()
    assert len(band.vertices) < 2100
    assert set(band.vertices[:, 1].round()) == {0, 999}


def test_a_million_cells_are_coloured(million, ax):
    million.plot(shape=(1000, 1000), ax=ax)
    assert (ax.images[0].get_array().shape, len(ax.texts)) == ((1000, 1000), 0)


@pytest.mark.parametrize("through_a_file", [False, True])
def test_pairs_make_a_grid(ax, tmp_path, through_a_file):
    mdp = cm.examples.gridworld(11, slip=0.0)
    if through_a_file:
        with pytest.warns(UserWarning, match="become trimmed text"):
            cm.write_model(mdp, tmp_path / "grid.csv")
        mdp = cm.read_model(tmp_path / "grid.csv", terminal=["(10, 10)"])
    cm.solve(mdp, DISCOUNTED).plot("policy", ax=ax)
    arrows = written(ax)
    assert (arrows[10, 2], arrows[2, 10], len(arrows)) == ("→", "↓", 120)
    assert ax.images[0].get_array()[10, 8] == pytest.approx(-1.95, rel=1e-5)


def test_a_shape_makes_a_grid_with_blank_holes(ax):
    lake = cm.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=False))
    cm.solve(lake, DISCOUNTED).plot(shape=(4, 4), actions="←↓→↑", ax=ax)
    assert (written(ax)[3, 2], written(ax)[1, 2]) == ("→", "↓")
    assert set(np.ndindex(4, 4)) - set(written(ax)) == {(1, 1), (1, 3), (2, 3), (3, 0), (3, 3)}


def test_a_later_step(pumps, ax):
    cm.solve(pumps, cm.Horizon(12)).plot(shape=(1, 4), step=11, ax=ax)
    assert list(written(ax).values()) == ["run", "run", "run", "replace"]


def test_the_history_of_certify_holds_the_optimum(certified, pumps, ax):
    steps, lower, upper = certified.history.to_numpy().T
    least = cm.solve(pumps, DISCOUNTED, minimize=True).start.value
    assert (steps[-1], lower[-1], upper[-1]) == (certified.steps, *certified.start[::2])
    assert (np.diff(steps) > 0).all()
    assert ((lower <= least) & (least <= upper)).all()
    (band,) = certified.plot(ax=ax).collections[0].get_paths()
    assert set(band.vertices[:, 1]) == {*lower, *upper}


def test_several_results(learned, thin, ax):
    (band,) = cm.plot_bounds({12_000: learned, 150: thin}, ax=ax).collections[0].get_paths()
    assert {(150, thin.start.lower), (12_000, learned.start.upper)} < set(map(tuple, band.vertices))
    ax.clear()
    assert bars(cm.plot_bounds({HOSTILE[1]: thin}, ax=ax))[0] == pytest.approx(thin.start[::2])


def test_a_run(run, ax):
    run.plot(ax=ax)
    run.plot(gain=2, ax=ax)
    mean, regret = (line.get_ydata()[-1] for line in ax.lines)
    assert (mean, regret) == pytest.approx((run.total_reward / 500, 1000 - run.total_reward))
    ax.clear()
    assert len(written(run.plot(shape=(2, 3), ax=ax))) == 6


def test_an_experiment(curves, ax):
    curves.plot(ax=ax)
    last = curves.filter(agent="b", step=300)["regret"].to_numpy()
    corners = ax.collections[1].get_paths()[0].vertices
    assert ax.lines[1].get_ydata()[-1] == np.median(last)
    assert np.unique(corners[corners[:, 0] == 300, 1]) == pytest.approx(
        np.unique(np.quantile(last, [0.1, 0.9]))
    )
    assert legend(ax) == [r"_a \$x^\$", "b"]
    ax.clear()
    unknown = cm.Experiment(curves.with_columns(regret=None))
    assert unknown.plot(ax=ax, env="river").get_ylabel() == "total reward"


def test_refusals(hostile, run, curves, certified):
    for plot, words in [
        (lambda: hostile.plot("history"), "give 'values' or 'policy'"),
        (lambda: hostile.plot("values", shape=(2, 2)), "give 'policy'"),
        (lambda: hostile.plot("policy"), r"shape=\(4, 4\)"),
        (lambda: hostile.plot(shape=(1, 3)), "at least 4 cells"),
        (lambda: hostile.plot(shape=4), "the rows and the columns"),
        (lambda: hostile.plot(shape=(10**6, 10**6)), "too large"),
        (lambda: hostile.plot(shape=(2, 2), actions="ab"), "2 names for 4 actions"),
        (lambda: run.plot("regret"), "gain="),
        (lambda: curves.plot(env="rivr"), "Did you mean 'river'"),
        (lambda: cm.Experiment(curves.drop("seed")).plot(), "no column 'seed'"),
        (lambda: cm.plot_bounds([hostile]), "Give a mapping"),
        (lambda: cm.plot_bounds({1: hostile, 2: certified}), "different objectives"),
    ]:
        with pytest.raises(cm.InputError, match=words):
            plot()
