"""Which peer methods enter a cell, and in what order: the likeliest winner sets the pace."""

from functools import partial
from pathlib import Path

from benchmarks.speed import peers
from benchmarks.speed.question import Question
from benchmarks.speed.storm import storm

METHODS = {
    **{f"QuantEcon {name}": partial(peers.quantecon, method=name) for name in ("mpi", "pi")},
    **{f"mdpsolver {name}": partial(peers.mdpsolver, method=name) for name in ("mpi", "vi")},
    **{
        f"mdpsolver serial {name}": partial(peers.mdpsolver, method=name, parallel=False)
        for name in ("mpi", "vi")
    },
    **{f"mdplib {name}": partial(peers.mdplib, method=name) for name in ("VIGS", "PI")},
    **{f"HiGHS {name}": partial(peers.highs, method=name) for name in ("simplex", "ipm")},
    **{
        f"Storm {name}": partial(storm, method=name)
        for name in ("sound", "vi", "ovi", "svi", "ii", "lp")
    },
    **{
        f"Storm sink {name}": partial(storm, method=name, through_sink=True)
        for name in ("sound", "vi", "ovi")
    },
    "aniate pi": peers.aniate,
}

_EVERYWHERE = {
    "discounted": (
        *("QuantEcon mpi", "Storm sound", "Storm sink ovi", "QuantEcon pi", "mdpsolver mpi"),
        *("aniate pi", "Storm sink sound"),
    ),
    "average": ("Storm sound", "mdpsolver mpi", "mdpsolver vi", "HiGHS simplex", "Storm lp"),
}
_SMALL_ONLY = {
    "discounted": (
        *("mdpsolver serial mpi", "mdpsolver vi", "Storm sink vi", "mdplib VIGS", "mdplib PI"),
        "HiGHS simplex",
    ),
    "average": ("mdpsolver serial mpi", "mdpsolver serial vi", "Storm vi", "HiGHS ipm"),
}
_FAVOURITES = {
    "garnet/average": "mdpsolver vi",
    "gridworld/0.99": "Storm sink ovi",
    "gridworld/0.999": "Storm sink ovi",
    "gridworld/average": "Storm lp",
    "inventory/0.99": "QuantEcon pi",
    "inventory/0.999": "QuantEcon pi",
    "inventory/average": "mdpsolver mpi",
    "queue/0.999": "aniate pi",
    "riverswim/0.99": "Storm sound",
    "riverswim/0.999": "Storm sound",
    "riverswim/average": "HiGHS simplex",
    "shuffled-grid/0.99": "Storm sink ovi",
    "shuffled-inventory/0.99": "QuantEcon pi",
    "many-actions/0.99": "QuantEcon pi",
    "acyclic/0.99": "Storm sound",
    "from-function/0.99": "Storm sound",
}


def lineup(name: str, question: Question) -> list[str]:
    if isinstance(question.model, Path):
        return ["Storm sound", "Storm ovi", "Storm ii", "Storm svi"]
    if question.radius:  # no other peer or method takes intervals
        return ["Storm vi" if question.kind == "reach" else "Storm sink vi"]
    is_small = question.model.n_transitions <= 500_000 and question.model.n_states <= 10_000
    methods = _EVERYWHERE[question.kind] + _SMALL_ONLY[question.kind] * is_small
    return sorted(methods, key=lambda method: method != _FAVOURITES.get(name))
