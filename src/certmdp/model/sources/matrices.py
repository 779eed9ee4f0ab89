"""A model from dense or SciPy sparse arrays of transitions and rewards."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from certmdp.errors import InputError
from certmdp.kernels.arrays import Flags, Floats, Indices, Integers, floats, indices, offsets, owner
from certmdp.model.distributions import check_rewards, real_numbers
from certmdp.model.labels import Label, LabelIndex
from certmdp.model.law import Law, check_size
from certmdp.model.space import Space

# Where the state, the action and the successor stand in each layout.
_AXES = {"sas": (0, 1, 2), "ass": (1, 0, 2), "ssa": (0, 2, 1)}


class _Moves(NamedTuple):
    """The entries of an array, in a row for each state and then each action."""

    pointer: Indices
    successor: Indices
    value: Floats


class _Cube(NamedTuple):
    """An array indexed by state, action and successor. A sparse one has a row for each pair."""

    n_states: int
    n_actions: int
    entries: Any

    def moves(self, exists: Flags) -> _Moves:
        """Return the entries of the pairs that exist. Repeated ones stay apart."""
        if _is_sparse(self.entries):
            pair, successor = self.entries.coords
            kept = np.flatnonzero(exists.ravel()[pair])
            check_size(len(kept))
            kept = kept[np.argsort(pair[kept], kind="stable")]
            lengths = np.bincount(pair, minlength=exists.size).reshape(exists.shape)
            successor, value = successor[kept], self.entries.data[kept]
        else:
            is_kept = (self.entries != 0) & exists[:, :, None]
            lengths = np.count_nonzero(is_kept, axis=2)
            check_size(lengths.sum())
            value = self.entries[is_kept]
            successor = np.broadcast_to(indices(np.arange(self.n_states)), is_kept.shape)[is_kept]
        return _Moves(offsets(lengths[exists]), indices(successor), floats(value))

    def at(self, pair: Integers, successor: Indices) -> Floats:
        """Return these entries, with repeated ones added up."""
        entries = self.entries
        rows = entries.tocsr() if _is_sparse(entries) else entries.reshape(-1, self.n_states)
        return floats(rows[pair, successor] if len(pair) else [])


def read_matrices(
    P: Any,
    R: Any,
    axes: str,
    allowed: ArrayLike | None,
    terminal: tuple[Label, ...],
    state_labels: Iterable[Label] | None,
    action_labels: Iterable[Label] | None,
) -> tuple[Space, Law]:
    if axes not in _AXES:
        raise InputError(f"axes is {axes!r}. Use 'sas', 'ass' or 'ssa'.")
    cube = _cube(P, "P", axes)
    states = LabelIndex.named("state", state_labels, cube.n_states)
    actions = LabelIndex.named("action", action_labels, cube.n_actions)
    exists = _existing_pairs(allowed, states, len(actions), terminal)
    space = Space(states, actions, offsets(exists.sum(axis=1)), indices(exists.nonzero()[1]))
    moves = cube.moves(exists)
    return space, Law(*moves, _rewards(R, axes, moves, space, exists)).checked(space)


def _existing_pairs(
    allowed: ArrayLike | None, states: LabelIndex, n_actions: int, terminal: tuple[Label, ...]
) -> Flags:
    shape = (len(states), n_actions)
    exists = np.ones(shape, bool) if allowed is None else real_numbers(allowed, "allowed") != 0
    if exists.shape != shape:
        raise InputError(f"allowed has shape {exists.shape}. Give (states, actions): {shape}.")
    is_terminal = np.zeros(len(states), bool)
    is_terminal[[states.require(label, "terminal") for label in terminal]] = True
    stuck = ~exists.any(axis=1) & ~is_terminal
    if stuck.any():
        raise InputError(
            f"allowed leaves state {states[stuck.argmax()]!r} no action. "
            "Allow one, or declare the state terminal."
        )
    exists[is_terminal] = False
    return exists


def _is_sparse(array: Any) -> bool:
    return hasattr(array, "tocoo")  # asking SciPy would mean importing it


def _is_sparse_list(array: Any) -> bool:
    listed = isinstance(array, list | tuple) or getattr(array, "dtype", None) == np.dtype(object)
    return listed and any(map(_is_sparse, array))


def _cube(array: Any, name: str, axes: str) -> _Cube:
    """Read a 3-D array, a list of sparse slices along its first axis, or those slices stacked."""
    if not (_is_sparse(array) or _is_sparse_list(array)):
        dense = real_numbers(array, name, dimensions=3)
        return _Cube(*_sizes(dense.shape, name, axes), dense.transpose(_AXES[axes]))
    from scipy.sparse import coo_array

    stacked, shape = _stacked(array, name, axes)
    n_states, n_actions = _sizes(shape, name, axes)
    position = np.unravel_index(np.ravel_multi_index(stacked.coords, stacked.shape), shape)
    state, action, successor = (position[axis] for axis in _AXES[axes])
    entries = real_numbers(stacked.data, name), (state * n_actions + action, successor)
    return _Cube(n_states, n_actions, coo_array(entries, (n_states * n_actions, n_states)))


def _sizes(shape: tuple[int, ...], name: str, axes: str) -> tuple[int, int]:
    n_states, n_actions, n_successors = (shape[axis] for axis in _AXES[axes])
    if n_states != n_successors or not n_states or not n_actions:
        raise InputError(
            f"{name} has shape {shape}, which does not fit axes={axes!r}. Set axes to 'sas', "
            "'ass' or 'ssa': the order of state (s), action (a) and next state (s)."
        )
    return n_states, n_actions


def _stacked(array: Any, name: str, axes: str) -> tuple[Any, tuple[int, ...]]:
    """Return one sparse array of coordinates, and the shape of three axes that it stands for."""
    from scipy import sparse

    if not _is_sparse(array):
        slices = [sparse.coo_array(part) for part in array]
        if len({part.shape for part in slices}) > 1 or slices[0].ndim != 2:
            raise InputError(f"The matrices in {name} differ in shape. Make them all alike.")
        return sparse.vstack(slices, format="coo"), (len(slices), *slices[0].shape)
    shape = array.shape
    if len(shape) == 2 and shape[1] and shape[0] % shape[1] == 0 and axes != "ssa":
        size, n_actions = shape[1], shape[0] // shape[1]
        shape = (size, n_actions, size) if axes == "sas" else (n_actions, size, size)
    if len(shape) != 3:
        raise InputError(
            f"The sparse {name} has shape {shape}. Give (states * actions, states) with axes "
            "'sas' or 'ass', or a list with one matrix per action and axes='ass'."
        )
    return array.tocoo(), shape


def _rewards(R: Any, axes: str, moves: _Moves, space: Space, exists: Flags) -> Floats:
    """Return the reward of each choice, or else of each of the moves."""
    if _is_sparse(R) and R.shape == exists.shape:
        R = R.toarray()
    if not (_is_sparse(R) or _is_sparse_list(R)):
        R = real_numbers(R, "R")
        if R.shape == (space.n_states,):
            return floats(R[space.state])
        if R.shape == exists.shape:
            return floats(R[exists])
        if R.ndim != 3:
            raise InputError(
                f"R has shape {R.shape}. Give (states,), (states, actions) = {exists.shape}, "
                "or the shape of P."
            )
    cube = _cube(R, "R", axes)
    if cube[:2] != exists.shape:
        raise InputError("R has three axes but another shape than P. Give both the same.")
    # Entries that no move uses are checked too: a NaN there is a sign of a broken model.
    paid = cube.moves(exists)
    check_rewards(paid.value, lambda entry: f"R, {space.describe(owner(paid.pointer, entry))}")
    return cube.at(np.repeat(np.flatnonzero(exists), np.diff(moves.pointer)), moves.successor)
