"""The worst-case data for a setting, in decimals, which can be printed however large they are."""

from decimal import Decimal
from typing import Literal, NamedTuple, Self

import numpy as np

from certmdp.model.mdp import MDP, known_model
from certmdp.model.structure import inspect
from certmdp.theory.arguments import Number
from certmdp.theory.concentration import reward_spans, settling_steps
from certmdp.theory.exploration import Exploration
from certmdp.theory.robustness import span_of_rewards


class Needs(NamedTuple):
    """As the functions of these names give them. Uniform play may never reach some state."""

    samples_per_pair: Decimal
    exploration_length: Decimal | None
    settling_time: Decimal


class Setting(NamedTuple):
    """What is assumed of a model. `rewards` says what determines the reward, if anything does."""

    states: int
    actions: int
    p_min: float
    reward_span: float = 1.0
    rewards: Literal["state", "pair", "random"] = "random"
    communicating: bool = True

    @classmethod
    def of(cls, mdp: MDP) -> Self:
        structure, space, law = inspect(known_model(mdp, "plan")), mdp.space, mdp.law
        rewards: Literal["state", "pair", "random"] = "random"
        if not law.pays_by_outcome:
            first = law.reward[space.state_ptr[space.state]]
            rewards = "state" if np.array_equal(law.reward, first) else "pair"
        return cls(
            structure.n_states,
            max(int(np.diff(space.state_ptr).max()), 1),
            min(structure.least_probability, 1.0),
            span_of_rewards(mdp),
            rewards,
            structure.communicating,
        )

    def needs(self, epsilon: Number, delta: Number) -> Needs:
        n, k, p, span, rewards, communicating = self
        exploration = Exploration.of(n, k, p, epsilon, delta, span, rewards == "random")
        return Needs(
            exploration.samples(),
            exploration.steps() if communicating else None,
            settling_steps(*reward_spans(n, p, span, rewards != "state"), epsilon, delta),
        )
