"""The learned model: the outcomes that each pair has had, and how often.

An outcome is a next state with a reward. A next state keeps up to `REWARDS_KEPT` different rewards, and any
other joins the nearest as a running mean. So noise cannot make the model grow, and its mean stays exact.

To follow a world that changes, each pair weighs two forecasts of its next outcome: the frequencies of its
whole history, and those of a recent window. The product of their ratios is a test martingale, and the window
starts anew whenever that falls to 1, as in Page's CUSUM test. The pair forgets its history when the product
passes `EVIDENCE` x tries^2. That bar rises so fast that a world which stays the same is almost never
forgotten, however long the run.
"""

from typing import NamedTuple

import numpy as np

from ..mdp.backup import expected_backup, pick
from ..mdp.problem import MDP
from ..mdp.space import Space, owners
from ..runtime.jit import part
from ..runtime.memory import sparse_zeros
from ..runtime.rng import Rng
from ..runtime.types import INDEX, Floats, Indices, Records, signed

COUNTS, LAST, KNOWN = range(3)
REWARDS_KEPT = 4
EVIDENCE = 10.0
STEP_DECAY = 0.6

_HISTORY = np.dtype(
    [(name, INDEX) for name in ("begin", "size", "room", "successor")]
    + [(name, float) for name in ("reward", "count", "window", "evidence", "step")]
)
_OUTCOME = np.dtype(
    [(name, INDEX) for name in ("pair", "next", "previous")]
    + [(name, float) for name in ("reward", "anchor", "count", "recent")],
    align=True,
)


@part
class Counts(NamedTuple):
    """Each pair's outcomes lie side by side, and move to a place of twice the room when they outgrow theirs.

    The outcomes that lead to one state are linked, which gives its predecessors. Outcome 0 stands for none.
    """

    history: Records  # (pairs,) where its outcomes lie, its mean reward, and the test for change
    probability: Floats  # (capacity,)
    successor: Indices  # (capacity,)
    outcomes: Records  # (capacity,)
    first_link: Indices  # (states + 1,) an outcome that leads to the state
    usage: Indices  # (2,) how much of the capacity is used, and the most room that a pair has
    memory: int  # COUNTS; LAST, as in the book; or KNOWN, which learns nothing

    @classmethod
    def empty(cls, space: Space, memory: int = COUNTS, capacity: int = 0) -> "Counts":
        capacity = capacity or space.pairs + 64  # memory is only used once it is written to
        return cls(
            history=sparse_zeros(space.pairs, _HISTORY),
            probability=sparse_zeros(capacity),
            successor=sparse_zeros(capacity, INDEX),
            outcomes=sparse_zeros(capacity, _OUTCOME),
            first_link=sparse_zeros(len(space.states) + 1, INDEX),
            usage=np.ones(2, np.int64),
            memory=memory,
        )

    @classmethod
    def known(cls, mdp: MDP) -> "Counts":
        table = mdp.table
        model = cls.empty(mdp.space, KNOWN, len(table.probability) + 1)
        sizes = np.diff(table.first_outcome)
        model.history["size"], model.history["reward"] = sizes, table.reward
        model.history["begin"], model.history["room"] = table.first_outcome[:-1] + 1, sizes
        model.probability[1:], model.successor[1:] = table.probability, table.successor
        model.outcomes["pair"][1:], model.outcomes["reward"][1:] = (owners(table.first_outcome), mdp.outcome_reward)
        order = np.argsort(table.successor, kind="stable") + 1
        same = model.successor[order[1:]] == model.successor[order[:-1]]
        model.outcomes["next"][order[:-1][same]] = order[1:][same]
        heads = order[np.append(True, ~same)]
        model.first_link[model.successor[heads]] = heads
        model.usage[0] = len(model.probability)
        return model

    def is_full(self) -> bool:
        return self.memory != KNOWN and bool(self.usage[0] + 2 * self.usage[1] > len(self.probability))

    def grown(self) -> "Counts":
        def doubled(array: Records) -> Records:
            larger = np.zeros(2 * len(array), array.dtype)
            larger[: len(array)] = array
            return larger

        return self._replace(
            probability=doubled(self.probability), successor=doubled(self.successor), outcomes=doubled(self.outcomes)
        )

    def sample(self, pair: int, rng: Rng) -> tuple[int, float]:
        begin, size = self.history[pair]["begin"], self.history[pair]["size"]
        if size == 0:
            raise IndexError("a pair that was never tried cannot be replayed")
        outcome = pick(self.probability, begin, begin + size, rng.random()) if size > 1 else begin
        return self.successor[outcome], self.outcomes[outcome]["reward"]

    def expected(self, pair: int, gamma: float, values: Floats) -> float:
        history, begin = self.history[pair], self.history[pair]["begin"]
        end = begin + history["size"]
        return expected_backup(history["reward"], gamma, self.probability, self.successor, begin, end, values)

    def scatter(self, pair: int, gamma: float, values: Floats, mean: float) -> tuple[float, float]:
        """The variance and the largest of the reward plus the discounted next value, whose mean is given."""
        begin, size, variance, top = self.history[pair]["begin"], self.history[pair]["size"], 0.0, mean
        for index in range(begin, begin + size if size > 1 else begin):
            earned = self.outcomes[index]["reward"] + gamma * values[self.successor[index]]
            variance, top = variance + self.probability[index] * (earned - mean) ** 2, max(top, earned)
        return variance, top

    def step_size(self, pair: int) -> float:
        """1 while a pair has had one outcome. Otherwise it falls with the count, to average the noise out."""
        return 1.0 if self.history[pair]["size"] == 1 else float(self.history[pair]["step"])

    def is_certain(self, pair: int) -> bool:
        """Whether `sample` can only give the outcome that was last recorded."""
        return self.memory != KNOWN and bool(self.history[pair]["size"] == 1)

    def first_predecessor(self, state: int) -> int:
        return int(self.first_link[state])

    def predecessor(self, link: int) -> tuple[int, float, int]:
        """The pair of a link, the probability that it leads to the state, and the next link or 0."""
        outcome = self.outcomes[link]
        return outcome["pair"], self.probability[link], outcome["next"]

    def record(self, pair: int, successor: int, reward: float) -> None:
        if self.memory == KNOWN:
            return
        history = self.history[pair]
        if history["size"] == 1:
            if history["successor"] == successor and history["reward"] == reward:
                history["count"] += 1  # the usual case touches one record; its outcome catches up below
                return
            self.outcomes[history["begin"]]["count"] = history["count"]
        found = self._find(pair, successor, reward)
        if (found == 0) if self.memory == LAST else self._has_changed(pair, found):
            self._forget(pair)
            found = 0
        outcome = self.outcomes[found if found else self._add(pair, successor, reward)]
        outcome["count"] += 1
        outcome["recent"] += 1
        outcome["reward"] += (reward - outcome["reward"]) / outcome["count"]
        history["successor"] = successor
        history["count"] += 1
        history["window"] += 1
        history["reward"] += (reward - history["reward"]) / history["count"]
        if history["size"] > 1:
            history["step"] = history["count"] ** -STEP_DECAY
            for index in range(history["begin"], history["begin"] + history["size"]):
                self.probability[index] = self.outcomes[index]["count"] / history["count"]

    def _find(self, pair: int, successor: int, reward: float) -> int:
        """The outcome that this one counts as, or 0 if it is new."""
        begin = self.history[pair]["begin"]
        nearest, distance, rewards = 0, np.inf, 0
        for index in range(begin, begin + self.history[pair]["size"]):
            if self.successor[index] == successor:
                rewards += 1
                if abs(self.outcomes[index]["anchor"] - reward) < distance:
                    nearest, distance = signed(index), abs(self.outcomes[index]["anchor"] - reward)
        return nearest if distance == 0 or rewards == REWARDS_KEPT else 0

    def _has_changed(self, pair: int, found: int) -> bool:
        history, size = self.history[pair], self.history[pair]["size"]
        # The window's forecast starts from the history's, with this many observations' weight.
        prior = max(size / 2, 1.0)
        surprise = self.outcomes[found]["recent"] / self.probability[found] if found else 0.0
        history["evidence"] *= (surprise + prior) / (history["window"] + prior)
        if history["evidence"] <= 1:
            history["evidence"], history["window"] = 1.0, 0.0
            for index in range(history["begin"], history["begin"] + size):
                self.outcomes[index]["recent"] = 0.0
        return bool(history["evidence"] > 1 + EVIDENCE * history["count"] ** 2)

    def _forget(self, pair: int) -> None:
        history = self.history[pair]
        for index in range(history["begin"], history["begin"] + history["size"]):
            self._unlink(index)
        history["size"], history["reward"] = 0, 0.0
        history["count"], history["window"], history["evidence"] = 0.0, 0.0, 1.0

    def _add(self, pair: int, successor: int, reward: float) -> int:
        history, size = self.history[pair], self.history[pair]["size"]
        if size == history["room"]:
            old, new = history["begin"], self.usage[0]
            for offset in range(size):
                self._unlink(old + offset)
                self.outcomes[new + offset] = self.outcomes[old + offset]
                self._link(new + offset, self.successor[old + offset])
            history["begin"], history["room"] = new, max(2 * size, 1)
            self.usage[0] += history["room"]
            self.usage[1] = max(self.usage[1], history["room"])
        index = signed(history["begin"] + size)
        outcome = self.outcomes[index]
        outcome["pair"], outcome["anchor"] = pair, reward
        outcome["reward"], outcome["count"], outcome["recent"] = 0.0, 0.0, 0.0
        self.probability[index] = 1.0
        self._link(index, successor)
        self.history[pair]["size"] += 1
        return index

    def _link(self, index: int, successor: int) -> None:
        head = self.first_link[successor]
        self.successor[index] = successor
        self.outcomes[index]["next"], self.outcomes[index]["previous"] = head, 0
        self.outcomes[head]["previous"] = self.first_link[successor] = index

    def _unlink(self, index: int) -> None:
        after, before = self.outcomes[index]["next"], self.outcomes[index]["previous"]
        self.outcomes[after]["previous"] = before
        if before:
            self.outcomes[before]["next"] = after
        else:
            self.first_link[self.successor[index]] = after
