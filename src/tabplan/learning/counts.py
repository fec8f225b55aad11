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

from ..mdp.backup import expected_backup, first_above
from ..mdp.space import Space, offsets, owners
from ..runtime.kernels import kernel_with
from ..runtime.marks import inlined, part
from ..runtime.memory import doubled, sparse_zeros
from ..runtime.primitives import prefetch, signed, unsigned, usually, word
from ..runtime.rng import Rng
from ..runtime.types import INDEX, NONE, Floats, Indices, Records
from .agent import Agent
from .contents import Contents, Source, outcome_columns, read_outcomes
from .predecessors import Predecessors
from .roles import Outcomes

REWARDS_KEPT = 4
EVIDENCE = 10.0
STEP_DECAY = 0.6

_CERTAIN, _FEW, _MANY = 1, 2, 3  # the forms of a digest, which is 0 until its pair is tried
_INLINE = 3  # outcomes that fit a pair's digest
# Once more pairs than this have several outcomes, every sample takes a draw, even where there is only one outcome.
# No draw then has to wait for a pair's memory, and no branch depends on it.
_MANY_PAIRS = 2_048

# All that a sample update needs of a pair, in one cache line. `bounds` are the last draws of the first two outcomes.
_DIGEST = np.dtype(
    [
        ("successors", INDEX, _INLINE),
        ("form", INDEX),
        ("rewards", float, _INLINE),
        ("bounds", np.uint64, 2),
        ("step", float),
    ]
)
_HISTORY = np.dtype(
    [(name, INDEX) for name in ("begin", "size", "room", "window_number")]
    + [(name, float) for name in ("reward", "count", "window", "evidence", "normalised_at", "padding")]
)
# `recent` is the count within window `window_number`. `bucket` and `chain` make a hash table of a pair's successors.
_OUTCOME = np.dtype(
    [(name, INDEX) for name in ("successor", "window_number", "bucket", "chain")]
    + [(name, float) for name in ("reward", "first_reward", "count", "recent")]
)
_USAGE = np.dtype([(name, np.int64) for name in ("outcomes", "most_room", "random_pairs")])


@inlined
def _last_draw(probability: float) -> int:
    """The largest of the 64-bit draws that together have this probability."""
    return word((word(signed(probability * 2.0**53)) << 11) - word(1))


@part
class Counts(NamedTuple):
    """Each pair's outcomes lie side by side, and move to a place of twice the room when they outgrow theirs.

    Outcome 0 stands for none.
    """

    digests: Records  # (pairs,)
    history: Records  # (pairs,) where its outcomes lie, its mean reward, and the test for change
    outcomes: Records  # (capacity,), as are the next three
    running_count: Floats  # within each pair that has more outcomes than its digest holds
    probability: Floats  # as of the count `normalised_at`. Only expected updates need it
    successor: Indices
    predecessors: Predecessors
    usage: Records  # (1,)
    steps: Floats  # by count: the step size, or 0 until it is needed

    @classmethod
    def empty(cls, space: Space, capacity: int = 0) -> "Counts":
        capacity += space.pairs + min(3 * space.pairs, 2**22) + 64  # memory is only used once it is written to
        by_pair = (sparse_zeros(space.pairs, kind) for kind in (_DIGEST, _HISTORY))
        by_outcome = (sparse_zeros(capacity, kind, filled_in_order=True) for kind in (_OUTCOME, float, float, INDEX))
        return cls._make(
            [*by_pair, *by_outcome, Predecessors.empty(space, capacity), np.array([(1, 1, 0)], _USAGE), np.zeros(2**16)]
        )

    def sample(self, pair: int, rng: Rng) -> tuple[int, float]:
        digest = self.digests[unsigned(pair)]
        if digest["form"] == _FEW:
            draw = rng.bits()
            slot = word(draw > digest["bounds"][0]) + word(draw > digest["bounds"][1])
            return digest["successors"][slot], digest["rewards"][slot]
        if usually(digest["form"] == _CERTAIN):
            return digest["successors"][0], digest["rewards"][0]
        return self._sample_many(pair, rng.random())

    def _sample_many(self, pair: int, share: float) -> tuple[int, float]:
        history = self.history[pair]
        if history["size"] == 0:
            raise IndexError("a pair that was never tried cannot be replayed")
        end = history["begin"] + history["size"]
        outcome = self.outcomes[first_above(self.running_count, history["begin"], end, share * history["count"])]
        return outcome["successor"], outcome["reward"]

    def fetch_ahead(self, pair: int) -> None:
        prefetch(self.digests, pair)

    def fetch_for_record(self, pair: int) -> None:
        prefetch(self.digests, pair)
        prefetch(self.history, pair)

    def step_size(self, pair: int) -> float:
        """1 while a pair has had one outcome. Otherwise it falls with the count, to average the noise out."""
        return float(self.digests[unsigned(pair)]["step"])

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

    def first_predecessor(self, state: int) -> int:
        return signed(self.predecessors.first[state])

    def predecessor(self, link: int) -> tuple[int, float, int]:
        linked = self.predecessors.links[link]
        return linked["pair"], self.outcomes[link]["count"] / self.history[linked["pair"]]["count"], linked["next"]

    def record(self, pair: int, successor: int, reward: float) -> None:
        history, digest = self.history[pair], self.digests[pair]
        if history["size"] == 1 and digest["successors"][0] == successor and digest["rewards"][0] == reward:
            self.outcomes[history["begin"]]["count"] = history["count"] = history["count"] + 1
            return
        found = unsigned(self._find(pair, successor, reward))
        if self._has_changed(pair, found):
            self._forget(pair)
            found = unsigned(0)
        index = unsigned(found if found else self._add(pair, successor, reward))
        outcome = self.outcomes[index]
        outcome["recent"], outcome["window_number"] = self._recent(pair, index) + 1, history["window_number"]
        outcome["count"] += 1
        outcome["reward"] += (reward - outcome["reward"]) / outcome["count"]
        history["count"] += 1
        history["window"] += 1
        history["reward"] += (reward - history["reward"]) / history["count"]
        if found and history["size"] > _INLINE:
            for later in range(unsigned(index), unsigned(history["begin"] + history["size"])):
                self.running_count[later] += 1
        self.summarise(pair, found == 0)

    def summarise(self, pair: int, has_grown: bool) -> None:
        """Bring what `sample` reads up to date with the counts."""
        history, digest = self.history[pair], self.digests[pair]
        begin, size, count = history["begin"], history["size"], history["count"]
        if has_grown:
            digest["form"] = self._form(size)
            for slot in range(min(size, _INLINE)):
                outcome = self.outcomes[begin + slot]
                digest["successors"][slot], digest["rewards"][slot] = outcome["successor"], outcome["reward"]
            # A pair that has just outgrown its digest has no running counts yet. Another needs only its last.
            total = 0.0
            for index in range(begin, begin + size if size == _INLINE + 1 else begin):
                self.running_count[index] = total = total + self.outcomes[index]["count"]
            self.running_count[begin + size - 1] = count
        first, bounds = self.outcomes[begin]["count"], digest["bounds"]
        if size == 1:
            digest["step"], bounds[0], bounds[1] = 1.0, _last_draw(1.0), _last_draw(1.0)
        else:
            bounds[0] = _last_draw(first / count)
            bounds[1] = _last_draw((first + self.outcomes[begin + 1]["count"]) / count)
            digest["step"] = self._decayed_step(count)

    def _form(self, size: int) -> int:
        is_certain = size == 1 and self.usage[0]["random_pairs"] <= _MANY_PAIRS
        return _CERTAIN if is_certain else _FEW if size <= _INLINE else _MANY

    def _count_random_pairs(self, change: int) -> None:
        before = self._form(1)
        self.usage[0]["random_pairs"] += change
        for pair in range(len(self.history) if self._form(1) != before else 0):
            if self.history[pair]["size"] == 1:
                self.digests[pair]["form"] = self._form(1)

    def _decayed_step(self, count: float) -> float:
        """A power takes as long as the rest of `record`, so those of small counts are kept."""
        if count >= len(self.steps):
            return float(count**-STEP_DECAY)
        if self.steps[unsigned(count)] == 0:
            self.steps[unsigned(count)] = count**-STEP_DECAY
        return float(self.steps[unsigned(count)])

    def _bucket(self, pair: int, successor: int) -> int:
        history = self.history[pair]
        return signed(history["begin"]) + (successor * 0x61C88647 >> 20 & signed(history["room"]) - 1)

    def _find(self, pair: int, successor: int, reward: float) -> int:
        """The outcome that this one counts as, or 0 if it is new."""
        digest, size, index = self.digests[pair], self.history[pair]["size"], 0
        if size <= _INLINE:  # no rewards have been merged yet
            for slot in range(_INLINE):
                is_same = (digest["successors"][slot] == successor) & (digest["rewards"][slot] == reward)
                index += (is_same & (slot < size)) * (signed(self.history[pair]["begin"]) + slot)
            return index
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

    def _recent(self, pair: int, index: int) -> float:
        outcome = self.outcomes[index]
        return float(outcome["recent"] * (outcome["window_number"] == self.history[pair]["window_number"]))

    def _has_changed(self, pair: int, found: int) -> bool:
        history = self.history[pair]
        # The window's forecast starts from the history's, with this many observations' weight.
        prior = max(history["size"] / 2, 1.0)
        ratio = self._recent(pair, found) / (self.outcomes[found]["count"] / history["count"]) if found else 0.0
        evidence = history["evidence"] * ((ratio + prior) / (history["window"] + prior))
        history["evidence"], history["window"] = max(evidence, 1.0), history["window"] * (evidence > 1)
        history["window_number"] += evidence <= 1
        return bool(history["evidence"] > 1 + EVIDENCE * (history["count"] * history["count"]))

    def _forget(self, pair: int) -> None:
        history = self.history[pair]
        for index in range(history["begin"], history["begin"] + history["size"]):
            self.predecessors.remove(index, self.successor[index])
            self.outcomes[self._bucket(pair, signed(self.successor[index]))]["bucket"] = 0
        self._count_random_pairs(-signed(history["size"] > 1))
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
        self._count_random_pairs(signed(size == 1))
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
        return Counts._make([self.digests, self.history, *by_outcome, predecessors, self.usage, self.steps])

    def _rows(self, pairs: Indices) -> tuple[Indices, Indices]:
        """The pair and the place of each of their outcomes."""
        begins = offsets(self.history["size"][pairs])
        owner = owners(begins)
        return pairs[owner], (self.history["begin"][pairs] - begins[:-1])[owner] + np.arange(begins[-1], dtype=INDEX)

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
        model.usage[0] = places[-1], rooms.max(initial=1), np.count_nonzero(sizes > 1)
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
        begin, total = model.history[pair]["begin"], 0.0
        for index in range(begin, begin + model.history[pair]["size"]):
            model.enter(pair, index)
            model.running_count[index] = total = total + model.outcomes[index]["count"]
        model.summarise(pair, True)
