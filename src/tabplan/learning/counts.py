"""The learned model: the outcomes that each pair has had, and how often.

An outcome is a next state with a reward. A next state keeps up to `REWARDS_KEPT` different rewards, and any
other joins the nearest as a running mean. So noise cannot make the model grow, and its mean stays exact.
"""

from typing import NamedTuple

import numpy as np

from ..mdp.backup import expected_backup, first_above
from ..mdp.space import Space, offsets, owners, spans
from ..runtime.kernels import kernel_with
from ..runtime.marks import part
from ..runtime.memory import doubled, sparse_zeros
from ..runtime.primitives import prefetch, signed, unsigned, usually
from ..runtime.rng import Rng
from ..runtime.types import INDEX, NONE, Floats, Indices, Records
from .agent import Agent
from .change_test import has_changed, window_count
from .contents import Contents, Source, outcome_columns, read_outcomes
from .predecessors import Predecessors
from .roles import Outcomes
from .summaries import CERTAIN, DRAWN, FEW, Summaries, draw_from

REWARDS_KEPT = 4

_HISTORY = np.dtype(
    [(name, INDEX) for name in ("begin", "size", "room", "window_number")]
    + [(name, float) for name in ("reward", "count", "window", "evidence", "normalised_at", "padding")]
)
# `recent` is the count within window `window_number`. `bucket` and `chain` make a hash table of a pair's successors.
_OUTCOME = np.dtype(
    [(name, INDEX) for name in ("successor", "window_number", "bucket", "chain")]
    + [(name, float) for name in ("reward", "first_reward", "count", "recent")]
)
_USAGE = np.dtype([(name, np.int64) for name in ("outcomes", "most_room", "most_tries")])


@part
class Counts(NamedTuple):
    """Each pair's outcomes lie side by side, and move to a place of twice the room when they outgrow theirs.

    Outcome 0 stands for none.
    """

    summaries: Summaries
    history: Records  # (pairs,) where its outcomes lie, its mean reward, and the test for change
    outcomes: Records  # (capacity,), as are the next three
    running_count: Floats  # within each pair that has more outcomes than its summary holds
    probability: Floats  # as of the count `normalised_at`. Only expected updates need it
    successor: Indices
    predecessors: Predecessors
    usage: Records  # (1,)

    @classmethod
    def empty(cls, space: Space, capacity: int = 0, most_tries: int = 0) -> "Counts":
        """With `most_tries`, the world is taken to stay the same, and a pair's later tries are left out."""
        capacity += space.pairs + min(3 * space.pairs, 2**22) + 64  # memory is only used once it is written to
        by_pair = Summaries.empty(space.pairs), sparse_zeros(space.pairs, _HISTORY)
        by_outcome = (sparse_zeros(capacity, kind, filled_in_order=True) for kind in (_OUTCOME, float, float, INDEX))
        return cls._make(
            [*by_pair, *by_outcome, Predecessors.empty(space, capacity), np.array([(1, 1, most_tries)], _USAGE)]
        )

    def sample(self, pair: int, rng: Rng) -> tuple[int, float]:
        line = self.summaries.lines[unsigned(pair)]
        if line["form"] == DRAWN:
            return draw_from(line, rng)
        if usually(line["form"] == CERTAIN):
            return line["successors"][0], line["rewards"][0]
        return self._sample_many(pair, rng.random())

    def _sample_many(self, pair: int, share: float) -> tuple[int, float]:
        history = self.history[pair]
        if history["size"] == 0:
            raise IndexError("a pair that was never tried cannot be replayed")
        end = history["begin"] + history["size"]
        outcome = self.outcomes[first_above(self.running_count, history["begin"], end, share * history["count"])]
        return outcome["successor"], outcome["reward"]

    def fetch_ahead(self, pair: int) -> None:
        prefetch(self.summaries.lines, pair)

    def fetch_for_record(self, pair: int) -> None:
        prefetch(self.summaries.lines, pair)
        prefetch(self.history, pair)

    def step_size(self, pair: int) -> float:
        """1 while a pair has had one outcome. Otherwise it falls with the count, to average the noise out."""
        return float(self.summaries.lines[unsigned(pair)]["step"])

    def expected(self, pair: int, gamma: float, values: Floats) -> float:
        history = self.history[pair]
        begin, end = history["begin"], history["begin"] + history["size"]
        if history["normalised_at"] != history["count"]:
            history["normalised_at"] = history["count"]
            for index in range(begin, end):
                self.probability[index] = self.outcomes[index]["count"] / history["count"]
        return expected_backup(history["reward"], gamma, self.probability, self.successor, begin, end, values)

    def spread(self, pair: int, gamma: float, values: Floats) -> tuple[float, float, float]:
        """The mean, the variance and the largest of the reward plus the discounted next value."""
        begin, size, variance = self.history[pair]["begin"], self.history[pair]["size"], 0.0
        top = mean = self.expected(pair, gamma, values)
        for index in range(begin, begin + size if size > 1 else begin):
            earned = self.outcomes[index]["reward"] + gamma * values[self.successor[index]]
            variance, top = variance + self.probability[index] * ((earned - mean) * (earned - mean)), max(top, earned)
        return mean, variance, top

    def only_successor(self, pair: int) -> int:
        """Where a pair leads that has never varied, or NONE."""
        history = self.history[pair]
        return signed(self.successor[history["begin"]]) if history["size"] == 1 else NONE

    def first_predecessor(self, state: int) -> int:
        return signed(self.predecessors.first[state])

    def predecessor(self, link: int) -> tuple[int, float, int]:
        linked = self.predecessors.links[link]
        return linked["pair"], self.outcomes[link]["count"] / self.history[linked["pair"]]["count"], linked["next"]

    def record(self, pair: int, successor: int, reward: float) -> None:
        history, line = self.history[pair], self.summaries.lines[pair]
        most_tries = self.usage[0]["most_tries"]
        if not usually(most_tries == 0) and history["count"] >= most_tries:
            return
        if history["size"] == 1 and line["successors"][0] == successor and line["rewards"][0] == reward:
            self.outcomes[history["begin"]]["count"] = history["count"] = history["count"] + 1
            return
        found = unsigned(self._find(pair, successor, reward))
        if has_changed(history, self.outcomes[found], found == 0) and most_tries == 0:
            self._forget(pair)
            found = unsigned(0)
        index = unsigned(found if found else self._add(pair, successor, reward))
        outcome, begin, size = self.outcomes[index], history["begin"], history["size"]
        outcome["recent"], outcome["window_number"] = window_count(history, outcome) + 1, history["window_number"]
        outcome["count"] += 1
        outcome["reward"] += (reward - outcome["reward"]) / outcome["count"]
        history["count"] += 1
        history["window"] += 1
        history["reward"] += (reward - history["reward"]) / history["count"]
        if found == 0:
            self.summaries.relist(pair, self.outcomes, begin, size)
            self.running_count[index] = history["count"]
            if size == FEW + 1:
                self.accumulate(pair)
        elif size > FEW:
            for later in range(index, unsigned(begin + size)):
                self.running_count[later] += 1
        self.summaries.weigh(pair, self.outcomes, begin, size, history["count"])

    def accumulate(self, pair: int) -> None:
        begin, total = self.history[pair]["begin"], 0.0
        for index in range(begin, begin + self.history[pair]["size"]):
            self.running_count[index] = total = total + self.outcomes[index]["count"]

    def _bucket(self, pair: int, successor: int) -> int:
        history = self.history[pair]
        return signed(history["begin"]) + (successor * 0x61C88647 >> 20 & signed(history["room"]) - 1)

    def _find(self, pair: int, successor: int, reward: float) -> int:
        """The outcome that this one counts as, or 0 if it is new."""
        history = self.history[pair]
        if history["size"] <= FEW:  # no rewards have been merged yet
            place = self.summaries.find(pair, history["size"], successor, reward)
            return signed(history["begin"] + place - 1) if place else 0
        index = signed(self.outcomes[self._bucket(pair, successor)]["bucket"])
        nearest, distance, rewards = 0, np.inf, 0
        while index:
            outcome = self.outcomes[index]
            if outcome["successor"] == successor:
                rewards += 1
                if abs(outcome["first_reward"] - reward) <= distance:
                    nearest, distance = index, abs(outcome["first_reward"] - reward)
            index = signed(outcome["chain"])
        return nearest if distance == 0 or rewards == REWARDS_KEPT else 0

    def _forget(self, pair: int) -> None:
        history = self.history[pair]
        for index in range(history["begin"], history["begin"] + history["size"]):
            self.predecessors.remove(index, self.successor[index])
            self.outcomes[self._bucket(pair, signed(self.successor[index]))]["bucket"] = 0
        self.summaries.count_random_pairs(-signed(history["size"] > 1))
        history["size"], history["reward"], history["normalised_at"] = 0, 0.0, 0.0
        history["count"], history["window"], history["evidence"] = 0.0, 0.0, 1.0

    def _add(self, pair: int, successor: int, reward: float) -> int:
        history, size = self.history[pair], signed(self.history[pair]["size"])
        if size == history["room"]:
            self._move(pair)
        index = signed(history["begin"]) + size
        outcome = self.outcomes[index]
        outcome["successor"], outcome["first_reward"] = successor, reward
        outcome["reward"], outcome["count"], outcome["recent"] = 0.0, 0.0, 0.0
        self.enter(pair, index)
        self.predecessors.add(index, pair, successor)
        history["size"] += 1
        self.summaries.count_random_pairs(signed(size == 1))
        return index

    def _move(self, pair: int) -> None:
        history, usage = self.history[pair], self.usage[0]
        old, new, size = signed(history["begin"]), usage["outcomes"], signed(history["size"])
        history["begin"], history["room"] = new, max(2 * size, 1)
        usage["outcomes"], usage["most_room"] = new + history["room"], max(usage["most_room"], history["room"])
        for offset in range(size):
            self.predecessors.remove(old + offset, self.successor[old + offset])
            self.predecessors.add(new + offset, pair, self.successor[old + offset])
            self.outcomes[old + offset]["bucket"] = self.outcomes[new + offset]["bucket"]
            self.outcomes[new + offset] = self.outcomes[old + offset]
            self.running_count[new + offset] = self.running_count[old + offset]
            self.enter(pair, new + offset)

    def enter(self, pair: int, index: int) -> None:
        """Let an outcome be found by its successor."""
        outcome = self.outcomes[index]
        self.successor[index] = outcome["successor"]
        bucket = self.outcomes[self._bucket(pair, signed(outcome["successor"]))]
        outcome["chain"], bucket["bucket"] = bucket["bucket"], index

    def is_full(self) -> bool:
        return bool(self.usage[0]["outcomes"] + 2 * self.usage[0]["most_room"] > len(self.outcomes))

    def grown(self) -> "Counts":
        used, links = int(self.usage[0]["outcomes"]), self.predecessors.links
        by_outcome = (doubled(array, used) for array in self[2:6])
        predecessors = self.predecessors._replace(links=doubled(links, used))
        return Counts._make([self.summaries, self.history, *by_outcome, predecessors, self.usage])

    def _rows(self, pairs: Indices) -> tuple[Indices, Indices]:
        """The pair and the place of each of their outcomes."""
        rows, begins = spans(self.history["begin"][pairs], self.history["size"][pairs])
        return pairs[owners(begins)], rows

    def outcomes_of(self, pairs: Indices) -> Outcomes:
        pair, rows = self._rows(pairs)
        chances = self.outcomes["count"][rows] / self.history["count"][pair]
        return Outcomes(pair, self.successor[rows], chances, self.outcomes["reward"][rows])

    def contents(self, agent: Agent) -> Contents:
        pairs = np.flatnonzero(agent.seen.visits)
        (pair, rows), history = self._rows(pairs), self.history[pairs]
        outcomes = self.outcomes[rows]
        return outcome_columns(self.outcomes_of(pairs), agent) | {
            "count": outcomes["count"],
            "first_reward": outcomes["first_reward"],
            "window_count": outcomes["recent"] * (outcomes["window_number"] == self.history["window_number"][pair]),
            "predecessor_rank": self.predecessors.ranks(rows),
            "mean_reward": history["reward"],
            "change_evidence": history["evidence"],
            "room": history["room"],  # it decides when a pair's outcomes next change their ranks
        }

    def restored(self, source: Source) -> "Counts":
        pair, successors, rewards = read_outcomes(source)
        begins = np.flatnonzero(np.diff(pair, prepend=NONE))
        pairs, sizes = pair[begins], np.diff(begins, append=len(pair))
        rooms = source.indices("room", 8 * len(source.space.states) + 9, len(pairs))
        source.require("room", (rooms >= sizes) & (rooms & rooms - 1 == 0))
        model, places = self.empty(source.space, int(rooms.sum())), offsets(rooms) + 1
        model.usage[0] = places[-1], rooms.max(initial=1), self.usage[0]["most_tries"]
        model.summaries.random_pairs[0] = np.count_nonzero(sizes > 1)
        counts, recent = source.column("count", len(pair), low=1), source.column("window_count", len(pair), low=0)
        for field, column in {
            "begin": places[:-1],
            "size": sizes,
            "room": rooms,
            "reward": source.column("mean_reward", len(pairs)),
            "count": np.bincount(pair, counts)[pairs],
            "window": np.bincount(pair, recent)[pairs],
            "evidence": source.column("change_evidence", len(pairs)),
        }.items():
            model.history[field][pairs] = column
        rows, first_rewards = model._rows(pairs)[1], source.column("first_reward", len(pair))
        by_outcome = {"successor": successors, "reward": rewards, "first_reward": first_rewards}
        for field, column in (by_outcome | {"count": counts, "recent": recent}).items():
            model.outcomes[field][rows] = column
        model.predecessors.add_all(rows, pair, successors, source.column("predecessor_rank", len(pair)))
        _index(model, pairs)
        return model


@kernel_with(work=lambda model, pairs: 30 * float(model.usage[0]["outcomes"]))
def _index(model: Counts, pairs: Indices) -> None:
    for pair in pairs:
        history = model.history[pair]
        begin, size = history["begin"], history["size"]
        for index in range(begin, begin + size):
            model.enter(pair, index)
        model.accumulate(pair)
        model.summaries.relist(pair, model.outcomes, begin, size)
        model.summaries.weigh(pair, model.outcomes, begin, size, history["count"])
