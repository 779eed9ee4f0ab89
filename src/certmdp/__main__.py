"""`python -m certmdp`."""

from certmdp.cli import run

raise SystemExit(run())
