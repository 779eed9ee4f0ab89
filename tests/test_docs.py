"""The manual is true: its examples run, its links lead somewhere, and its reference is whole."""

import inspect
import re
import shlex
import shutil
from functools import reduce

import pytest
from matplotlib import pyplot

import certmdp as cm
from certmdp.cli import main
from tests.conftest import ROOT

README, REFERENCE = ROOT / "README.md", ROOT / "docs" / "api.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """Return the file and the anchor of each link within the project."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / (name or page.name)).resolve(), anchor) for name, anchor in found]


@each_page
def test_examples_run(page, tmp_path, monkeypatch, request):
    if page.name == "prism.md":
        pytest.importorskip("stormpy")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    request.addfinalizer(lambda: pyplot.close("all"))
    namespace = {}
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        for line in block.replace("\\\n", " ").splitlines():
            if language == "sh" and line.startswith("certmdp "):
                assert main(shlex.split(line, comments=True)[1:]) == 0, line


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_readme_lists_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {target for target, _ in links(README)}


def entries():
    """Return the name, the parameters and the last cell of each entry of the reference."""
    return re.findall(
        r"^(?:\||-) `([\w.]+)(\(.*?\))?`(?: \|.*?([^|]*)\|)?$", prose(REFERENCE), re.M
    )


def named(name):
    return reduce(getattr, name.split("."), cm)


def parameters(function):
    """Return a signature without annotations, `self` or private parts, and a sentinel as `...`."""
    shown = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self" and not each.name.startswith("_")
    ]
    return re.sub("<object .*?>", "...", str(inspect.Signature(shown))).replace("'", '"')


def test_the_reference_has_every_public_name():
    inner = [f"{part}.{name}" for part in ("examples", "theory") for name in named(part).__all__]
    constructors = [f"MDP.{name}" for name in vars(cm.MDP) if name.startswith("from_")]
    public = {*cm.__all__, *inner, *constructors} - {"examples", "theory"}
    assert public - {name for name, _, _ in entries()} == set()


@pytest.mark.parametrize(("name", "shown", "words"), entries(), ids=[each[0] for each in entries()])
def test_the_reference_is_up_to_date(name, shown, words):
    item = named(name)
    if shown or inspect.isroutine(item):
        assert shown == parameters(item)
    members = {*dir(item), *getattr(item, "__dataclass_fields__", ())}
    assert set(re.findall(r"`\.(\w+)", words)) <= members
