"""A rule that the user proposes, in terms of a log's states and actions."""

import contextlib
import itertools
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..mdp.bins import range_of
from ..mdp.choices import choices
from ..mdp.labels import Labels
from ..mdp.roles import policy_of
from ..mdp.space import Space
from ..runtime.errors import InputError, cause, counted, some_of, unhashable, unknown
from ..runtime.types import NONE, Flags, Floats, Indices, Label
from .evidence import Evidence

_MOST_CALLS = 50_000

Answers = dict[Any, list[Any]]
"""What a rule does in each state: one choice, or in a bin, one for each of some raw values. None leaves it out."""


class Rule(NamedTuple):
    shares: Floats  # (pairs,) they fall short of 1 where it takes an action that was never tried there
    untried: dict[int, Label]  # such an action, by state
    left_out: Floats  # (states,) the share of each in which it says nothing. Under 1 only in a bin that it splits
    notes: list[str]

    @property
    def follows_logger(self) -> Flags:
        return np.asarray(self.left_out == 1)


def read_rule(evidence: Evidence, policy: Any, otherwise: Any = None) -> Rule:
    """In the states that `policy` leaves out, `otherwise` acts, or else the logged behaviour."""
    rule, state = _read(evidence, policy), evidence.pair_state
    if otherwise is not None:
        more = _read(evidence, otherwise)
        untried = {state: action for state, action in more.untried.items() if rule.left_out[state]} | rule.untried
        shares = rule.shares + rule.left_out[state] * more.shares
        rule = Rule(shares, untried, rule.left_out * more.left_out, rule.notes + more.notes)
    if silent := int(np.count_nonzero(rule.left_out)):
        rule.notes.append(
            f"The logged behaviour goes on where the rule is silent, which is in {counted(silent, 'state')}."
        )
    return rule._replace(shares=rule.shares + rule.left_out[state] * evidence.logged_shares)


def _read(evidence: Evidence, policy: Any) -> Rule:
    space, notes, policy = evidence.space, list[str](), policy_of(policy)
    answers = None
    if isinstance(policy, Mapping):
        answers = _by_state(evidence, dict(policy.items()), notes)
    elif callable(policy):
        answers = _by_number_or_text(evidence, policy)
    covered, new = np.ones(len(space.states)), []
    if answers is not None:
        _note_split_bins(space, answers, notes)
        given = {state: [choice for choice in own if choice is not None] for state, own in answers.items()}
        covered[space.states.indices(list(given))] = [len(given[state]) / len(answers[state]) for state in given]
        policy = {state: _spelt_as(space.actions, _mixed(own)) for state, own in given.items() if own}
        new = list(dict.fromkeys(action for mix in policy.values() for action in mix if action not in space.actions))
        notes += [f"The rule takes an {unknown('action', action, space.actions)}" for action in new[:3]]
    wider = space if isinstance(policy, str) else Space.full(space.states, Labels("action", [*space.actions, *new]))
    pairs, weights = choices(wider, policy)

    states, actions = wider.pair_state[pairs], wider.pair_action[pairs].astype(np.int64)
    tried = space.locate(states, np.where(actions < len(space.actions), actions, NONE))
    lacking = (tried == NONE) & (space.action_counts > 0)[states]
    untried = zip(np.searchsorted(evidence.acting, states[lacking]).tolist(), wider.actions.take(actions[lacking]))
    shares = np.bincount(tried[tried != NONE], weights[tried != NONE], space.pairs).astype(float)
    covered = covered[evidence.acting] * np.isin(evidence.acting, states)
    return Rule(shares * covered[evidence.pair_state], dict(untried), 1 - covered, notes)


def _as_mix(choice: Any) -> Mapping[Any, Any]:
    try:
        return choice if isinstance(choice, Mapping) else {choice: 1.0}
    except TypeError:
        raise unhashable("action", choice) from None


def _spelt_as(actions: Labels, choice: Any) -> dict[Any, Any]:
    """A choice as chances of actions, with those that the log has as it spells them."""
    mix: dict[Any, Any] = {}
    for action, chance in _as_mix(choice).items():
        label = action if (position := actions.locate([action])[0]) == NONE else actions[position]
        mix[label] = mix[label] + chance if label in mix else chance
    return mix


def _by_state(evidence: Evidence, given: dict[Any, Any], notes: list[str]) -> Answers:
    """The keys may be states, raw values that lie in their bins, or ranges of numbers."""
    states, keys = evidence.space.states, list(given)
    positions, chosen = states.locate(keys), dict[Any, list[Any]]()
    for key, position in zip(keys, positions.tolist()):
        if position != NONE:
            chosen.setdefault(states[position], []).append(given[key])
    strangers = [key for key, position in zip(keys, positions) if position == NONE]
    ranges = {key: ends for key in strangers if (ends := range_of(key))} if len(evidence.log.raw_states) == 1 else {}
    if strangers := [key for key in strangers if key not in ranges]:
        if not (chosen or ranges):
            raise InputError(
                f"the rule names no state of {evidence.log.name}: {unknown('state', strangers[0], states)}"
            )
        for key in (key for key in strangers if ranges and isinstance(_as_number(key), str)):
            raise InputError(
                f"the rule's state {key!r} is neither a number nor a range, such as '5 to 10' or 'over 5'."
            )
        notes.append(f"The rule names {counted(len(strangers), 'state')} that the log lacks: {some_of(strangers, 5)}.")

    def by_range(value: Any) -> Any:
        with contextlib.suppress(TypeError, ValueError):
            value = float(value)
        found = [key for key, (least, most) in ranges.items() if isinstance(value, float) and least <= value <= most]
        for other in (key for key in found if given[key] != given[found[0]]):
            raise InputError(f"the rule's ranges {found[0]!r} and {other!r} both hold {value:g}, and differ.")
        return given[found[0]] if found else None

    return (_tabulated(evidence, by_range) if ranges else {}) | chosen


def _by_number_or_text(evidence: Evidence, rule: Callable[[Any], Any]) -> Answers:
    """A text file's labels are text, but a rule such as `stock < 5` or `stock == 0` means their numbers.

    So it is asked about both, and the answer that tells more states apart is taken.
    """

    def on_numbers() -> Answers:
        return _tabulated(evidence, lambda state: rule(_as_number(state)))

    if all(_as_number(state) == state for state in evidence.log.states):
        return _tabulated(evidence, rule)
    try:
        on_text = _tabulated(evidence, rule)
    except InputError:
        return on_numbers()
    with contextlib.suppress(InputError):
        if (numeric := on_numbers()) != on_text and _variety(numeric) > _variety(on_text):
            return numeric
    return on_text


def _variety(answers: Answers) -> int:
    """How often the choices change from one state to the next."""
    return sum(str(_distinct(one)) != str(_distinct(other)) for one, other in itertools.pairwise(answers.values()))


def _as_number(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(_as_number, label))
    if isinstance(label, str) and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", label):
        return float(label) if "." in label else int(label)
    return label


def _tabulated(evidence: Evidence, rule: Callable[[Any], Any]) -> Answers:
    log, answers = evidence.log, Answers()
    is_binned = any(numbers is not None for numbers in log.raw_states)
    for state, raw in (
        _raw_states(evidence) if is_binned else ((state, state) for state in log.states.take(evidence.acting))
    ):
        try:
            answers.setdefault(state, []).append(rule(raw))
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"the rule fails in state {raw!r}, with {cause(error)}.") from error
    return answers


def _note_split_bins(space: Space, answers: Answers, notes: list[str]) -> None:
    def differ(own: list[Any]) -> bool:
        return len(own) > 1 and len({str(_spelt_as(space.actions, choice)) for choice in _distinct(own)}) > 1

    if split := [state for state, own in answers.items() if differ(own)]:
        notes.append(
            f"The rule changes its action inside {counted(len(split), 'bin')}, where it is scored as a mix of those "
            f"actions: {some_of(split, 3)}. An edge at its threshold would score it exactly."
        )


def _raw_states(evidence: Evidence) -> list[tuple[Any, Any]]:
    """States and their raw values, from rows all over the log and from at least one in each state."""
    log = evidence.log
    (last := np.full(len(log.states), NONE))[log.state] = np.arange(len(log.state))
    some: Indices = np.linspace(0, len(log.state) - 1, min(len(log.state), _MOST_CALLS)).round().astype(int)
    states = log.states.take(log.state[rows := np.union1d(some, last[last != NONE])])
    parts = [
        [state[part] for state in states] if numbers is None else numbers[rows].tolist()
        for part, numbers in enumerate(log.raw_states)
    ]
    return list(zip(states, parts[0] if len(parts) == 1 else zip(*parts)))


def _distinct(own: list[Any]) -> list[Any]:
    return list({repr(choice): choice for choice in own}.values())


def _mixed(own: list[Any]) -> Any:
    if len(_distinct(own)) == 1:
        return own[0]
    mix: Counter[Any] = Counter()
    for choice in own:
        mix.update({action: chance / len(own) for action, chance in _as_mix(choice).items()})
    return dict(mix)
