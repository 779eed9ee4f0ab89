"""The public names. `certmdp` parses this file, and loads each name on first use."""

from certmdp import examples, theory
from certmdp.errors import AssumptionWarning, ConvergenceWarning, InputError
from certmdp.formats.reading import read_model
from certmdp.formats.writing import write_model
from certmdp.model.mdp import MDP, Outcome
from certmdp.model.objectives import Average, Discounted, Horizon, Reach, Total, Until
from certmdp.model.policy import Policy, RandomisedPolicy, StagedPolicy
from certmdp.model.solution import Bounds, Solution
from certmdp.model.structure import END, Structure, inspect
from certmdp.offline.dependence import check_log
from certmdp.offline.evaluation import evaluate
from certmdp.offline.known import Known
from certmdp.offline.learned import Learned
from certmdp.offline.learning import learn
from certmdp.offline.log import Log, read_log
from certmdp.online.certifying import Certified, certify
from certmdp.online.experiments import Experiment, experiment
from certmdp.online.explore_exploit import ExploreExploit
from certmdp.online.montecarlo import MonteCarlo
from certmdp.online.optimism import Optimistic, PosteriorSampling
from certmdp.online.qlearning import QLearning, Rate
from certmdp.online.simulation import Simulation, simulate
from certmdp.online.training import Run, train
from certmdp.report.plots import plot_bounds
from certmdp.solvers.known import solve
from certmdp.solvers.markov import MarkovChain, chain
from certmdp.tables.writing import write_table
from certmdp.theory.comparison import Comparison, compare
from certmdp.theory.tolerance import tolerable_error

__all__ = [
    "END",
    "MDP",
    "AssumptionWarning",
    "Average",
    "Bounds",
    "Certified",
    "Comparison",
    "ConvergenceWarning",
    "Discounted",
    "Experiment",
    "ExploreExploit",
    "Horizon",
    "InputError",
    "Known",
    "Learned",
    "Log",
    "MarkovChain",
    "MonteCarlo",
    "Optimistic",
    "Outcome",
    "Policy",
    "PosteriorSampling",
    "QLearning",
    "RandomisedPolicy",
    "Rate",
    "Reach",
    "Run",
    "Simulation",
    "Solution",
    "StagedPolicy",
    "Structure",
    "Total",
    "Until",
    "certify",
    "chain",
    "check_log",
    "compare",
    "evaluate",
    "examples",
    "experiment",
    "inspect",
    "learn",
    "plot_bounds",
    "read_log",
    "read_model",
    "simulate",
    "solve",
    "theory",
    "tolerable_error",
    "train",
    "write_model",
    "write_table",
]
