"""A policy on a grid."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import Flags, Floats, Integers
from certmdp.model.labels import LabelIndex, label_text, merged
from certmdp.model.policy import AnyPolicy, Policy
from certmdp.report.plots.canvas import axes, legend, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST_WRITTEN_SIDE, _MOST_CELLS, _MOST_COLOURS, _MOST_TICKS = 24, 10**7, 9, 12
_PAIR = re.compile(r"\(([^,()]+),([^,()]+)\)")  # a pair that was read from a file
_ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}
_ARROWS |= {"north": "↑", "south": "↓", "west": "←", "east": "→"}

_Layout = tuple[list[Sequence[object]], Integers]  # each side's labels; each state's cell, or -1


def plot_grid(
    policy: AnyPolicy,
    values: tuple[Floats, str] | None,
    inert: Flags | None,
    ax: "Axes | None",
    shape: tuple[int, int] | None,
    actions: Sequence[str] | None,
) -> "Axes":
    """Write the actions over the named `values`. A large grid is coloured by action instead.

    States that are terminal, or `inert` as FrozenLake's holes are, stay blank.
    """
    space = policy.space
    names = _action_names(space.actions, actions)
    sides, cell = _of_pairs(space.states) if shape is None else _of_shape(space.states, shape)
    size = len(sides[0]), len(sides[1])
    if size[0] * size[1] > _MOST_CELLS:
        raise InputError(f"A grid of {size[0]:,} by {size[1]:,} is too large. Plot the values.")

    def laid_out(numbers: Floats) -> np.ndarray:
        grid = np.full(size[0] * size[1], np.nan)
        grid[cell[cell >= 0]] = np.where(is_blank, np.nan, numbers)[cell >= 0]
        return grid.reshape(size)

    is_blank = space.is_terminal if inert is None else space.is_terminal | inert
    ax, action = axes(ax, 5.0), laid_out(_likeliest_actions(policy))
    is_written = max(size) <= _LONGEST_WRITTEN_SIDE
    ax.set_facecolor("0.8")
    if is_written and values is not None:
        from matplotlib import colormaps
        from matplotlib.colors import ListedColormap

        # Light shades only, so that black text can be read on all of them.
        shades = colormaps["YlGnBu"](np.linspace(0.02, 0.6, 256))
        image = ax.imshow(laid_out(values[0]), cmap=ListedColormap(shades), interpolation="nearest")
        ax.figure.colorbar(image, ax=ax, label=values[1])
    else:
        _colour_by_action(ax, action, names)
    if is_written:
        cells = np.argwhere(~np.isnan(action))
        texts = [literal(names[int(action[row, column])], 13) for row, column in cells]
        points = min(280 / max(size) / max([1.6, *(0.7 * len(text) for text in texts)]), 20)
        for (row, column), text in zip(cells, texts, strict=True):
            ax.text(column, row, text, ha="center", va="center", fontsize=points)
    for axis, side in zip((ax.yaxis, ax.xaxis), sides, strict=True):
        at = range(0, len(side), -(-len(side) // _MOST_TICKS))
        axis.set_ticks(at, [literal(side[each], 12) for each in at])
    ax.set_title("policy" if isinstance(policy, Policy) else "the policy's likeliest actions")
    return ax


def _colour_by_action(ax: "Axes", action: np.ndarray, names: Sequence[str]) -> None:
    from matplotlib import colormaps
    from matplotlib.patches import Patch

    is_played = ~np.isnan(action)
    played, which, counts = np.unique(action[is_played], return_inverse=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    rank = action.copy()
    rank[is_played] = np.argsort(order)[which].clip(max=_MOST_COLOURS)
    colours = colormaps["tab10"]
    ax.imshow(rank, cmap=colours, vmin=-0.5, vmax=9.5, alpha=0.6, interpolation="nearest")
    labels = [literal(names[int(each)]) for each in played[order[:_MOST_COLOURS]]]
    labels += ["other actions"] * (len(played) > _MOST_COLOURS)
    if labels:
        legend(ax, [(Patch(color=colours(n), alpha=0.6), text) for n, text in enumerate(labels)])


def _likeliest_actions(policy: AnyPolicy) -> Floats:
    """Return the number of each state's action, or NaN if it is terminal."""
    space, weight = policy.space, policy.weight
    played = np.flatnonzero(weight)
    played = played[np.lexsort((-weight[played], space.state[played]))]
    states, first = np.unique(space.state[played], return_index=True)
    action = np.full(space.n_states, np.nan)
    action[states] = space.action[played[first]]
    return action


def _action_names(actions: LabelIndex, given: Sequence[str] | None) -> list[str]:
    if given is None:
        return [_ARROWS.get(text.lower(), text) for text in map(label_text, actions.labels)]
    if len(given) != len(actions):
        raise InputError(
            f"actions has {len(given)} names for {len(actions):,} actions. Give one for each, in "
            f"the order {', '.join(map(repr, actions.labels[:10]))}."
        )
    return list(map(str, given))


def _of_shape(states: LabelIndex, shape: tuple[int, int]) -> _Layout:
    """A state's cell is its label, if all are whole numbers, and else its position."""
    is_pair = isinstance(shape, Sequence) and len(shape) == 2
    if not (is_pair and all(isinstance(side, Integral) and side > 0 for side in shape)):
        raise InputError(f"shape is {shape!r}. Give the rows and the columns, such as (4, 4).")
    cell = np.arange(len(states))
    if not isinstance(states.labels, range):
        texts = list(map(label_text, states.labels))
        if all(text.isdecimal() for text in texts) and len(set(map(int, texts))) == len(texts):
            cell = np.array(list(map(int, texts)))
    if cell.max() >= shape[0] * shape[1]:
        raise InputError(
            f"shape {shape} has no cell for state {states[cell.argmax()]!r}. Give one with at "
            f"least {cell.max() + 1:,} cells."
        )
    return [range(side) for side in shape], cell


def _of_pairs(states: LabelIndex) -> _Layout:
    """A state whose label is not a pair has no cell."""
    pairs = {at: pair for at, label in enumerate(states.labels) if (pair := _as_pair(label))}
    if not pairs:
        raise InputError(
            f"States such as {states[0]!r} are not (row, column) pairs. Give the grid's size, as "
            "in shape=(4, 4)."
        )
    sides, cell, within = [], np.full(len(states), -1), np.zeros(len(pairs), np.int64)
    for axis in range(2):
        parts = [pair[axis] for pair in pairs.values()]
        side = merged("part", [distinct := set(parts)])
        place = {part: side.find(part) for part in distinct}
        within *= len(side)
        within += [place[part] for part in parts]
        sides.append(side.labels)
    cell[list(pairs)] = within
    return sides, cell


def _as_pair(label: object) -> tuple[object, ...] | None:
    if isinstance(label, str) and (match := _PAIR.fullmatch(label.strip())):
        return tuple(part.strip() for part in match.groups())
    return label if isinstance(label, tuple) and len(label) == 2 else None
