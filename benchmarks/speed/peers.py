"""Other solvers, each asked for a true error of at most `ACCURACY` and with no iteration cap.

An adapter loads a question, which is not timed, and returns a `Loaded`.
"""

import gc
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from benchmarks.cells import ACCURACY
from benchmarks.speed.question import Question

_NO_CAP = 10**9


class Loaded(NamedTuple):
    solve: Callable[[], Any]  # only this is timed
    values: Callable[[Any], ArrayLike]  # of every state, from what `solve` returned
    keeps_answer: bool = True  # if it may, each repeat loads the model anew


def quantecon(question: Question, method: str) -> Loaded:
    from quantecon.markov import DiscreteDP

    model, matrix = question.model, question.model.matrix
    if 4 * matrix.nnz > model.n_choices * model.n_states:
        matrix = matrix.toarray()  # so that it can use BLAS
    problem = DiscreteDP(model.reward, matrix, question.discount, model.state, model.action)
    return Loaded(
        lambda: problem.solve(method, epsilon=ACCURACY, max_iter=_NO_CAP),
        lambda answer: answer.v,
        keeps_answer=False,
    )


def mdpsolver(question: Question, method: str, parallel: bool = True) -> Loaded:
    import mdpsolver

    def split(items, pointer):
        return [items[begin:end] for begin, end in pairwise(pointer.tolist())]

    model, is_average, solver = question.model, question.kind == "average", mdpsolver.model()
    gc.disable()  # or so many small lists would take several times as long to make
    solver.mdp(
        discount=0.5 if is_average else question.discount,
        rewards=split(model.reward.tolist(), model.state_ptr),
        tranMatProbs=split(split(model.probability.tolist(), model.choice_ptr), model.state_ptr),
        tranMatColumns=split(split(model.successor.tolist(), model.choice_ptr), model.state_ptr),
    )
    gc.freeze()
    gc.enable()

    def values(_):
        found = np.array(solver.getValueVector())
        if not is_average:
            return found
        # It gives the bias only. The gain is what one more backup adds to that.
        best = np.maximum.reduceat(model.reward + model.matrix @ found, model.state_ptr[:-1])
        return best - found

    return Loaded(
        lambda: solver.solve(method, ACCURACY, criterion=question.kind, parallel=parallel), values
    )


def aniate(question: Question) -> Loaded:
    import aniate

    aniate.verbosity("warning")
    model, matrix = question.model, question.model.matrix
    # It wants every action in every state, so a state with fewer repeats its last one.
    slots = model.state_ptr[:-1, None] + np.arange(np.diff(model.state_ptr).max())
    choices = np.minimum(slots, model.state_ptr[1:, None] - 1)
    by_action = [matrix[column] for column in choices.T]
    problem = aniate.MDP(by_action, model.reward[choices], question.discount)
    return Loaded(
        lambda: problem.solve(method="policy_iteration", max_iter=_NO_CAP),
        lambda answer: answer.value,
    )


def mdplib(question: Question, method: str) -> Loaded:
    import polars as pl
    from mdp import MDP

    model, choice = question.model, question.model.choice
    columns = {"sn": model.state[choice], "a": model.action[choice], "sn1": model.successor}
    columns |= {"prob": model.probability, "reward": model.reward[choice]}
    with TemporaryDirectory() as folder:  # a file is its one way to load in bulk
        pl.DataFrame(columns).write_csv(path := Path(folder, "model.csv"))
        states, actions = range(model.n_states), range(model.action.max() + 1)
        problem = MDP(list(states), list(actions), None, None, False, str(path))
    options = {"max_iter": _NO_CAP, "verbose": False, "norm_type": 1}  # 1 is the supremum norm
    return Loaded(
        lambda: getattr(problem, method)(question.discount, question.step, **options),
        lambda _: problem.value,
    )


def highs(question: Question, method: str) -> Loaded:
    """Minimise the sum of v subject to v >= Tv; or the gain g, subject to g + h >= Th."""
    import highspy

    model, size, is_average = question.model, question.model.n_states, question.kind == "average"
    rows = sparse.eye(size, format="csr")[model.state] - question.discount * model.matrix
    cost = np.ones(size)
    if is_average:  # the first state's bias is 0, which frees its column for the gain
        rows = sparse.hstack([np.ones((model.n_choices, 1)), rows[:, 1:]], format="csr")
        cost[1:] = 0.0
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("solver", method)
    solver.addVars(size, np.full(size, -np.inf), np.full(size, np.inf))
    solver.changeColsCost(size, np.arange(size, dtype=np.int32), cost)
    unbounded = np.full(model.n_choices, np.inf)
    solver.addRows(
        model.n_choices, model.reward, unbounded, rows.nnz, rows.indptr, rows.indices, rows.data
    )

    def values(_):
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            raise RuntimeError(solver.getModelStatus().name)
        found = solver.getSolution().col_value
        return np.full(size, found[0]) if is_average else found

    return Loaded(solver.run, values)
