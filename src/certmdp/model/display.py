"""How results reach `certmdp.report`, which lies above them and so is imported on first use."""

import os


class Displayed:
    """Something that a notebook shows as a short summary, however large it is."""

    def _repr_html_(self) -> str:
        from certmdp.report.html import notebook_html

        return notebook_html(self)


class Reported(Displayed):
    """A result that can be handed on as a page."""

    def report(self, path: str | os.PathLike[str], *, title: str | None = None) -> None:
        """Write one self-contained HTML page, whole or not at all. `title` names its subject."""
        from certmdp.report.html import write_page

        write_page(self, path, title)
