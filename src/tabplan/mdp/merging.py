"""The outcomes of some pairs of a model of events. Events that lead to the same state become one outcome."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..runtime.errors import InputError
from ..runtime.kernels import kernel_with
from ..runtime.primitives import unsigned, word
from ..runtime.progress import progress_bar
from ..runtime.threads import in_order
from ..runtime.types import INDEX, Flags, Floats, Indices
from .events import Events
from .space import Space, members
from .transitions import Results, Transition

T = TypeVar("T")

_BLOCK = 120_000  # events at a time, so that their results stay in the cache
_FAIR = 4 * 2.0**-52


class Block(NamedTuple):
    first_outcome: Indices  # (pairs + 1,)
    reward: Floats  # (pairs,) expected
    probability: Floats  # (outcomes,)
    landing: Indices  # (outcomes,) the next state, also of an outcome that ends the episode
    terminated: Flags  # (outcomes,)
    weighted_reward: Floats  # (outcomes,) the sum of probability times reward, over its events

    def successor(self, states: int) -> Indices:
        return np.where(self.terminated, INDEX(states), self.landing) if self.terminated.any() else self.landing


@kernel_with(work=lambda begins, ends, chances, results, *_: 4 * len(results.reward))
def _merge(begins: Indices, ends: Indices, chances: Floats, results: Results, slots: Indices, into: Block) -> float:
    """Return the most that gains and losses cancel within a pair.

    `slots` is a hash table of one more than each outcome's position. Those of earlier pairs count as empty.
    """
    at, count, noise, mask = unsigned(0), unsigned(0), 0.0, unsigned(len(slots) - 1)
    for pair in range(len(begins)):
        first, mean, size = count, 0.0, 0.0
        for entry in range(begins[pair], ends[pair]):
            after, terminated, term = (
                results.next_state[at],
                results.terminated[at],
                chances[entry] * results.reward[at],
            )
            slot = unsigned(word(word(after) * word(0x9E3779B97F4A7C15)) >> word(40)) & mask
            while True:
                outcome = unsigned(slots[slot])
                if outcome <= first:
                    into.landing[count], into.terminated[count] = after, terminated
                    into.probability[count], into.weighted_reward[count] = chances[entry], term
                    slots[slot] = count = unsigned(count + 1)
                    break
                outcome = unsigned(outcome - 1)
                if into.landing[outcome] == after and into.terminated[outcome] == terminated:
                    into.probability[outcome] += chances[entry]
                    into.weighted_reward[outcome] += term
                    break
                slot = unsigned(slot + 1) & mask
            mean, size, at = mean + term, size + abs(term), unsigned(at + 1)
        # A fair bet must be worth exactly 0: at a discount of 1, a rounding error repeated for ever is infinite.
        into.reward[pair], into.first_outcome[pair + 1] = mean if abs(mean) > _FAIR * size else 0.0, count
        noise = max(noise, size - abs(mean))
    return noise


class Lister(NamedTuple):
    """Computes the outcomes of any pairs, as often as it is asked."""

    space: Space
    events: Events
    transition: Transition
    period: tuple[int, ...] = ()  # as the transition's last argument, if it takes one

    def block(self, pairs: Indices) -> tuple[Block, float]:
        """With the noise in its rewards, as a `Checked` has it."""
        results = self.transition.results(self.events, pairs, self.period)
        count = len(results.reward)
        by_outcome: tuple[Any, ...] = np.empty(count), np.empty(count, INDEX), np.empty(count, bool), np.empty(count)
        block = Block(np.zeros(len(pairs) + 1, INDEX), np.empty(len(pairs)), *by_outcome)
        slots = np.zeros(1 << (4 * self.events.widest).bit_length(), INDEX)
        noise = _merge(*self.events.spans(pairs), self.events.probability, results, slots, block)
        if self.space.has_ends:
            self._check_entered(pairs, results)
        return Block(*block[:2], *(column[: block.first_outcome[-1]] for column in by_outcome)), noise

    def over(self, pairs: Indices | None, work: Callable[[slice, Block, float], T], threads: int) -> Iterator[T]:
        """`work` on one block after another of these pairs, or of all. It is told where among them the block lies."""
        count, size = self.space.pairs if pairs is None else len(pairs), _BLOCK // self.events.widest + 1

        def on_block(begin: int) -> T:
            span = slice(begin, min(begin + size, count))
            return work(span, *self.block(np.arange(span.start, span.stop) if pairs is None else pairs[span]))

        begins = range(0, count, size)
        with progress_bar("Computing outcomes") as show:
            threads = threads if self.transition.is_compiled_for(self.events) else 1
            for begin, result in zip(begins, in_order(on_block, begins, threads)):
                show(begin / count)
                yield result

    def _check_entered(self, pairs: Indices, results: Results) -> None:
        """A state with no action would be a free way out, so the model may not lead to one by accident."""
        if (is_stuck := (self.space.action_counts[results.next_state] == 0) & ~results.terminated).any():
            space, events, at = self.space, self.events, int(is_stuck.argmax())
            distributions = np.zeros(len(pairs), int) if events.of_pair is None else events.of_pair[pairs]
            entries, begins = members(events.first, distributions)
            pair = pairs[np.searchsorted(begins, at, "right") - 1]
            state, action = space.states[space.pair_state[pair]], space.actions[space.pair_action[pair]]
            place = self.transition.place(state, action, events.labels[events.event[entries[at]]], *self.period)
            raise InputError(
                f"transition leads to the state ({space.states[results.next_state[at]]}) {place}, but no action is "
                "allowed there. Allow one, or return terminated=True if the process ends there."
            )
