from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import certmdp as cm
from tests.conftest import ROOT

DISCOUNTED = cm.Discounted(0.95)
KNOWN = cm.Known(pairs=ROOT / "examples/maintenance_pairs.csv", start="good")
HOSTILE = ["<script>alert(1)</script>", '$x^$ & "q"', "[red]a[/]\x1b[2J", "_{{ 7*7 }}\u202e"]


class Page(HTMLParser):
    """What a reader sees: the `text`, that of each of the `sections`, and the tables' `rows`."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.rows, self.sections, self._words, self._tag = [], [], {}, [], None
        self._title = ""
        self.feed(html)
        self.text = " ".join(self._words)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._tag = tag
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        if self._tag == "style" or not (words := " ".join(data.split())):
            return
        self._words.append(words)
        if self._tag == "h2":
            self._title = words
        else:
            self.sections[self._title] = f"{self.sections.get(self._title, '')} {words}".strip()
        if self._tag in ("td", "th"):
            self.rows[-1].append(words)

    def find(self, name, kind=None):
        return [found for tag, found in self.tags if tag == name and found.get("class") == kind]


@pytest.fixture
def page(tmp_path):
    def page(result, **options):
        result.report(tmp_path / "page.html", **options)
        return Page((tmp_path / "page.html").read_text(encoding="utf-8"))

    return page


@pytest.fixture(scope="session")
def pumps():
    return cm.MDP.from_table(ROOT / "examples/maintenance_model.csv")


@pytest.fixture(scope="session")
def records():
    return pl.read_csv(ROOT / "examples/maintenance_log.csv")


@pytest.fixture(scope="session")
def learned(records):
    return cm.learn(cm.read_log(records, episode="pump"), DISCOUNTED, known=KNOWN)


@pytest.fixture(scope="session")
def thin(records):
    return cm.learn(cm.read_log(records.head(150), episode="pump"), DISCOUNTED, known=KNOWN)


@pytest.fixture(scope="session")
def unbounded(pumps):
    return cm.learn(cm.simulate(pumps, steps=2000), DISCOUNTED)


@pytest.fixture(scope="session")
def certified(pumps):
    return cm.certify(pumps, DISCOUNTED, width=300, minimize=True)


@pytest.fixture(scope="session")
def hostile():
    ring = {"state": HOSTILE, "action": HOSTILE[::-1], "next_state": HOSTILE[1:] + HOSTILE[:1]}
    rows = pl.DataFrame(ring).with_columns(probability=1.0, reward=pl.Series([1.0, 2, 3, 4]))
    return cm.solve(cm.MDP.from_table(rows), DISCOUNTED)


@pytest.fixture(scope="session")
def million():
    """States that stay put, each worth its own number modulo 1000."""
    at = np.arange(10**6 + 1)
    mdp = cm.MDP.from_csr(at, at, at[:-1], np.ones(10**6), at[:-1] % 1000.0)
    return cm.solve(mdp, cm.Discounted(0.0))


@pytest.fixture(scope="session")
def run():
    return cm.train(cm.examples.riverswim(), cm.QLearning(discount=0.9), steps=500)


@pytest.fixture(scope="session")
def curves():
    agents = {"_a $x^$": cm.QLearning(discount=0.9), "b": cm.QLearning(discount=0.5)}
    return cm.experiment({"river": cm.examples.riverswim()}, agents, steps=300, seeds=5)
