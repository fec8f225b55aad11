"""Models held as arrays, in our own layout and in those of pymdptoolbox and QuantEcon."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ..runtime.errors import InputError, choose
from ..runtime.types import INDEX, Flags, Floats, Indices, Label
from .labels import Labels, labelled, plain, several
from .limits import check_size
from .space import Space, offsets, owners
from .validation import Checked, check


def convert(
    P: Any,
    R: Any,
    order: str,
    pairs: tuple[Any, Any] | None,
    terminal: Iterable[Label],
    state_labels: Sequence[Label] | None,
    action_labels: Sequence[Label] | None,
    minimize: bool,
    rescale: bool,
) -> tuple[Space, Checked]:
    """The work of `MDP.from_arrays`. Costs keep their sign."""
    action_first = choose("order", order, {"sas": False, "ass": True})
    if isinstance(P, Mapping):
        P, action_labels = _by_action(P, action_labels, action_first)
        action_first = True
    if isinstance(R, Mapping):
        R = _rewards_by_action(R, action_labels)
    matrix = _stacked("P", P, action_first, flat=pairs is not None)
    rows, state_count = matrix.shape
    if pairs is not None:
        state, action = _listed_pairs(pairs, rows, state_count)
    elif rows % state_count:
        raise InputError(f"P has shape {matrix.shape}, but needs a row for each state and action: (S*A, S).")
    elif action_first:
        action, state = np.divmod(np.arange(rows, dtype=INDEX), INDEX(state_count))
    else:
        state = np.repeat(np.arange(state_count, dtype=INDEX), width := rows // state_count)
        action = np.tile(np.arange(width, dtype=np.min_scalar_type(width)), state_count)
    states = _labels("state", state_labels, state_count)
    actions = _labels("action", action_labels, int(action.max()) + 1)
    reward, by_state = _rewards(R, matrix, state, action, action_first, listed=pairs is not None)

    is_terminal, unavailable = _marked(states, several(terminal)), np.inf if minimize else -np.inf
    used = reward != unavailable if reward.ndim == 1 else np.ones(rows, bool)
    if is_terminal.any():
        used &= ~is_terminal[state]
    key = state.astype(np.int64) * len(actions) + action if action_first or pairs is not None else None
    if not used.all() or (key is not None and (key[1:] <= key[:-1]).any()):
        kept = np.flatnonzero(used)
        kept = kept if key is None else kept[np.argsort(key[kept], kind="stable")]
        matrix, state, action, reward = matrix[kept], state[kept], action[kept], reward[kept]
        key = None if key is None else key[kept]

    first_pair = np.append(0, np.flatnonzero(state[1:] != state[:-1]) + 1)
    if len(first_pair) < state_count or len(state) == 0:  # some have no pairs
        first_pair = np.searchsorted(state, np.arange(state_count, dtype=INDEX))
    first_pair = np.append(first_pair, len(state)).astype(INDEX)
    space = Space(states, actions, first_pair, action)
    if key is not None and (twice := key[1:] == key[:-1]).any():
        raise InputError(f"{space.describe(int(twice.argmax()))} is given twice.")
    if (stuck := (space.action_counts == 0) & ~is_terminal).any():
        raise InputError(
            f"state {states[int(stuck.argmax())]!r} has no action. If it ends the episode, list it in terminal=."
        )
    first_outcome, next_state = matrix.indptr.astype(INDEX), np.ascontiguousarray(matrix.indices)
    if (first_outcome[1:] < first_outcome[:-1]).any() or first_outcome[-1] != len(next_state):
        raise InputError("P is a damaged sparse matrix: its rows are out of order.")
    if reward.ndim == 2:
        reward = np.asarray(reward[owners(first_outcome), next_state.clip(0, state_count - 1)], float).ravel()
    probability = np.ascontiguousarray(matrix.data, float)
    if by_state is None or not (last_reward := np.where(is_terminal, by_state, 0)).any():
        return space, check(space, first_outcome, probability, next_state, reward, borrowed=True, rescale=rescale)

    # Each terminal state gets one pair, which pays its reward and ends the episode.
    ends = np.flatnonzero(is_terminal)
    pair_at = first_pair[ends].astype(np.int64)
    outcome_at = first_outcome[pair_at].astype(np.int64)
    space = Space(
        states, actions, offsets(space.action_counts + is_terminal), np.insert(action, pair_at, 0), is_terminal
    )
    return space, check(
        space,
        offsets(np.insert(np.diff(first_outcome), pair_at, 1)),
        np.insert(probability, outcome_at, 1.0),
        np.insert(next_state, outcome_at, ends),
        np.insert(reward, pair_at, last_reward[ends]),
        np.insert(np.zeros(len(probability), bool), outcome_at, True),
        rescale=rescale,
    )


def _by_action(P: Mapping[Any, Any], labels: Sequence[Label] | None, action_first: bool) -> tuple[list[Any], list[Any]]:
    """A dict's matrices and their actions. Its keys are the labels, unless others are given."""
    if not P or any(isinstance(matrix, Mapping) for matrix in P.values()):
        raise InputError("a dict P needs an (S, S) matrix for each action. For dicts of outcomes, use from_function.")
    first = next(iter(P.values()))
    if not action_first and (first if _is_sparse(first) else _numbers("P", first)).shape[-1:] == (len(P),):
        # With as many matrices as states, there might as well be one for each state.
        raise InputError('P is a dict of matrices. If there is one for each action, pass order="ASS".')
    labels = list(P) if labels is None else plain(labels)
    return [P[label] for label in (labels if set(labels) == set(P) else P)], labels


def _rewards_by_action(R: Mapping[Any, Any], labels: Sequence[Label] | None) -> Any:
    """From each action's rewards: a matrix, or a number for each state."""
    if labels is None or set(R) != set(labels):
        raise InputError(f"R is a dict, so its keys must be the actions. They are {list(R)}.")
    listed = [R[label] for label in labels]
    if any(map(_is_sparse, listed)):
        return listed
    numbers = _numbers("R", listed)
    return numbers.T if numbers.ndim == 2 else listed


def _labels(kind: str, given: Sequence[Label] | None, count: int) -> Labels:
    labels = labelled(kind, count if given is None else given)
    if len(labels) != count:
        raise InputError(f"P has {count:,} {kind}s, but there are {len(labels):,} labels for them.")
    return labels


def _marked(states: Labels, terminal: list[Any]) -> Flags:
    """From a list of states, or from a flag for each."""
    if len(terminal) == len(states) and all(isinstance(flag, bool | np.bool_) for flag in terminal):
        return np.array(terminal)
    return np.bincount(states.indices(terminal), minlength=len(states)) > 0


def _numbers(name: str, array: Any) -> Floats:
    try:
        if (array := np.asarray(array)).dtype == object:  # of matrices, or of numbers such as fractions
            array = np.array(array.tolist())
        if array.dtype == object and all(isinstance(number, Real | Decimal) for number in array.flat):
            array = array.astype(float)
        return np.asarray(array).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a regular array of real numbers: {error}") from None


def _is_sparse(array: Any) -> bool:
    from scipy import sparse

    return bool(sparse.issparse(array))


def _is_list_of_sparse(array: Any) -> bool:
    is_list = isinstance(array, list | tuple) or (isinstance(array, np.ndarray) and array.dtype == object)
    return is_list and any(map(_is_sparse, array))


def _stacked(name: str, array: Any, action_first: bool, flat: bool = False) -> Any:
    """One sparse matrix, with a row for each pair and a column for each next state."""
    from scipy import sparse

    if _is_list_of_sparse(array):
        shapes = [np.shape(matrix) for matrix in array]
        if not action_first:
            raise InputError(f'{name} is a list of matrices. If there is one for each action, pass order="ASS".')
        if set(shapes) != {(shapes[0][0],) * 2}:
            raise InputError(f"the matrices of {name} must all be (S, S), but their shapes are {shapes}.")
        array = sparse.vstack([sparse.csr_array(matrix) for matrix in array], format="csr")
    elif not _is_sparse(array):
        array = _numbers(name, array)
    shape = array.shape
    if len(shape) == 3 and not flat and shape[2] == shape[1 if action_first else 0] and 0 not in shape:
        array = array.reshape(-1, shape[2])
    elif len(shape) != 2 or 0 in shape:
        wanted = "(pairs, S)" if flat else "(A, S, S)" if action_first else "(S, A, S) or (S*A, S)"
        hint = ' For (A, S, S), pass order="ASS".' if len(shape) == 3 and shape[1] == shape[2] else ""
        raise InputError(f"{name} has shape {shape}, but must be {wanted}.{hint}")
    count = array.nnz if _is_sparse(array) else int(np.count_nonzero(array))
    check_size(array.shape[1], array.shape[0], count)
    if _is_sparse(array):
        _numbers(name, np.zeros(0, array.dtype))
        return sparse.csr_array(array)
    if count == array.size:
        columns = np.tile(np.arange(array.shape[1], dtype=np.int32), len(array))
        return sparse.csr_array(
            (array.ravel(), columns, np.arange(0, count + 1, shape[-1], dtype=np.int32)), array.shape
        )
    nonzero = array != 0
    columns = np.broadcast_to(np.arange(array.shape[1], dtype=np.int32), array.shape)[nonzero]
    begins = offsets(nonzero.sum(axis=1)).view(np.int32)
    return sparse.csr_array((array[nonzero], columns, begins), array.shape)


def _listed_pairs(pairs: tuple[Any, Any], rows: int, state_count: int) -> tuple[Indices, Indices]:
    if len(pairs) != 2:
        raise InputError("pairs must be (s_indices, a_indices).")
    state, action = np.asarray(pairs[0]), np.asarray(pairs[1])
    for name, indices, bound in [("state", state, state_count), ("action", action, 10_000_000)]:
        if indices.shape != (rows,) or indices.dtype.kind not in "iu":
            raise InputError(f"pairs needs one whole {name} number for each of the {rows:,} rows of P.")
        if (outside := (indices < 0) | (indices >= bound)).any():
            row = int(outside.argmax())
            raise InputError(
                f"row {row} of pairs is action {action[row]} in state {state[row]}, "
                f"but {name}s run from 0 to {bound - 1:,}."
            )
    return state.astype(INDEX), action.astype(INDEX)


def _rewards(R: Any, matrix: Any, state: Indices, action: Indices, action_first: bool, listed: bool) -> Any:
    """A reward for each row of `matrix`, or a matrix of its shape; and each state's, if that is what `R` gives."""
    rows, state_count = matrix.shape
    by_pair = (state_count, int(action.max()) + 1)
    if not (_is_list_of_sparse(R) or _is_sparse(R)):
        R = _numbers("R", R)
        if R.shape == (state_count,) and not (listed and rows == state_count):
            return R[state], R
        if R.shape == (rows,):
            return R.copy(), None
        if R.shape == by_pair:
            return R[state, action] if listed or action_first else R.flatten(), None
        full = (by_pair[1], state_count) if action_first else by_pair
        if R.shape in (matrix.shape, (*full, state_count)) and R.size == rows * state_count:
            return R.reshape(matrix.shape), None
    elif _is_sparse(R) and R.shape == by_pair:
        return R.toarray()[state, action].astype(float), None
    elif (R := _stacked("R", R, action_first)).shape == matrix.shape:
        return R, None
    raise InputError(
        f"R has shape {R.shape}. With {by_pair[0]:,} states and {by_pair[1]:,} actions "
        f"it must be {by_pair}, ({rows},), ({state_count},) or the shape of P."
    )
