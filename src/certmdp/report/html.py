"""Reports as HTML that needs no script and no network. Jinja escapes every piece of text."""

import os
from functools import cache
from pathlib import Path

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from certmdp.errors import InputError
from certmdp.files.writing import atomic_write
from certmdp.report.documents import document, experiment_summary, summary
from certmdp.report.numbers import format_bounds
from certmdp.report.scale import Scale
from certmdp.report.text import plain


def check_page_name(path: str | os.PathLike[str]) -> None:
    """Refuse a name under which a browser would not open the page, and which may be data's."""
    if Path(path).suffix.lower() not in (".html", ".htm", ""):
        raise InputError(
            f"Cannot write a report to {os.fspath(path)!r}. Name an .html file; a browser prints "
            "it as a PDF."
        )


def write_page(result: object, path: str | os.PathLike[str], title: str | None) -> None:
    check_page_name(path)
    with atomic_write(path) as file:  # first, since a result works out its details when asked
        page = _templates().get_template("page.html")
        file.write(page.render(document=document(result), title=title).encode())


def notebook_html(result: object) -> str:
    return _templates().get_template("notebook.html").render(blocks=summary(result))


def experiment_html(curves: pl.DataFrame) -> str:
    return _templates().get_template("notebook.html").render(blocks=experiment_summary(curves))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("certmdp.report"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else plain(value),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"Scale": Scale, "format_bounds": format_bounds, "inf": float("inf")}
    return templates
