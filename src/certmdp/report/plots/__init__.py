"""Pictures of results. Matplotlib is an extra, so only `canvas` imports it, and on first use."""

from certmdp.report.plots.choosing import plot_run, plot_solution
from certmdp.report.plots.curves import plot_bounds, plot_experiment

__all__ = ["plot_bounds", "plot_experiment", "plot_run", "plot_solution"]
