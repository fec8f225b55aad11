"""Models of variables and events, against the same models listed by hand."""

import dataclasses
import enum
import functools
import itertools
import pickle
import random
from collections import namedtuple
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tabplan as tp

VARIABLES = dict.fromkeys(["arriving", "fresh", "middle", "old"], range(11))
DEMAND = dict(enumerate(np.diff(stats.gamma(4).cdf([0, *np.arange(40) + 0.5, np.inf])).tolist()))
COIN, STOCK = {0: 0.25, 1: 0.5, 2: 0.25}, {"stock": range(6)}


def perishable(state, order, demand):
    """After De Moor and others (2022)."""
    from_old = min(state.old, demand)
    from_middle = min(state.middle, demand - from_old)
    from_fresh = min(state.fresh, demand - from_old - from_middle)
    fresh, middle = state.fresh - from_fresh, state.middle - from_middle
    short = demand - from_old - from_middle - from_fresh
    return (order, state.arriving, fresh, middle), 3 * order + 5 * short + 7 * (state.old - from_old) + fresh + middle


def restock(state, order, demand):
    sold = min(state.stock + order, demand)
    return min(state.stock + order - sold, 5), 3 * sold - order - 0.1 * state.stock


def by_hand(variables, actions, events, transition, gamma=0.9):
    """Through `from_function`, in the same order of states."""
    State = namedtuple("State", variables)
    states = list(map(State._make, itertools.product(*variables.values())))

    def outcomes(state, action):
        for event, chance in (events(state, action) if callable(events) else events).items():
            after, reward, ends = (*transition(state, action, event), False)[:3]
            after = State(**after) if isinstance(after, dict) else after
            yield (
                chance,
                state if ends else State(*(after if isinstance(after, tuple | list) else [after])),
                reward,
                ends,
            )

    return tp.MDP.from_function(dict.fromkeys(states, 1 / len(states)), actions, outcomes, gamma)


def assert_same(ours, twin, **options):
    expected = np.asarray(tp.solve(twin, tol=1e-10, **options).q)
    assert np.asarray(tp.solve(ours, tol=1e-10, **options).q) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("stored", [True, False])
def test_the_perishable_inventory(stored):
    mdp = tp.MDP.from_events(VARIABLES, range(11), DEMAND, perishable, 0.99, minimize=True, stored=stored)
    solution = tp.solve(mdp)
    assert solution.converged and solution.start_value == pytest.approx(1504.697999, abs=2e-6)
    assert tp.solve(mdp, criterion="average").gain == pytest.approx(14.732683, abs=1e-6)
    assert tp.evaluate(mdp, solution.policy).values == pytest.approx(solution.values, abs=1e-6)
    assert np.array_equal(tp.solve(mdp, threads=1).values, solution.values)
    (only,) = mdp.outcomes((0, 0, 0, 0), 2)  # whatever the demand, it goes unmet
    assert only.next_state.arriving == 2 and only.reward == pytest.approx(6 + 5 * sum(d * p for d, p in DEMAND.items()))


class Mode(enum.Enum):
    ON = 1
    OFF = 2


@dataclasses.dataclass
class Shop:
    price: float = 3.0
    room: int = 5
    name: object = Fraction(1)

    def transition(self, state, order, demand):
        return min(max(state.stock + order - demand, 0), self.room), self.price * demand - order


PRICES, SETTINGS, FEES, SHOP = [1, 2.5, 4], {"room": 5, "price": 3.5}, {"rest": 0, "fix": 2.5}, Shop()


def clipped(number, most):
    return max(0, min(number, most))


def with_helpers(state, order, demand):
    return state._replace(stock=clipped(state.stock + order - demand, SETTINGS["room"])), PRICES[order] - SHOP.price


def stopping(state, action, offer):
    if action == "sell":
        return None, state.stock * 2, True
    if offer == 0:
        return state, 0
    return (min(state.stock + offer, 5),), -0.5, False


def repair(state, action, event):
    wear, is_hot = event
    level = 0.0 if action == "fix" else min(state.level + wear, 1.0)
    return (level, "hot" if is_hot else "cold"), -FEES[action] - state.level * (2 if state.sky == "hot" else 1)


def switch(state, action, event):
    return [int(action == Mode.ON), event], state.on * state.count


def scaled(state, order, demand, price, *, room=3):
    return clipped(state.stock + order - demand, room), price * demand


def halved(state, order, demand):
    return min(order + demand, 5), 2 ** (state.stock - 1)


class Plain:
    fee = 1.0


PLAIN = Plain()


def with_a_dict(state, action, event):
    if action == 0:
        fee = 0
    elif action == 1:
        fee = round(PLAIN.fee / 3, 2)
    return {"count": event, "on": action}, state.on * state.count - fee


FORMS = {
    "a dict, an object and a chain with no else": ({"on": [0, 1], "count": [0, 1, 2]}, [0, 1], COIN, with_a_dict),
    "helpers and parameters": (STOCK, range(3), COIN, with_helpers),
    "returns of three forms": (STOCK, ["wait", "sell"], COIN, stopping),
    "fractions and text": (
        {"level": [0.0, 0.25, 0.5, 0.75, 1.0], "sky": ["cold", "hot"]},
        ["rest", "fix"],
        {(0.25, True): 0.3, (0.0, False): 0.5, (0.5, False): 0.2},
        repair,
    ),
    "an enum and a list": ({"on": [0, 1], "count": [0, 1, 2]}, list(Mode), COIN, switch),
    "a method": (STOCK, range(3), COIN, SHOP.transition),
    "a partial function": (STOCK, range(3), COIN, functools.partial(scaled, price=2.5, room=5)),
    "events by state": (STOCK, range(3), lambda state, order: {state.stock: 0.4, order + 7: 0.6}, restock),
}


@pytest.mark.parametrize("when", ["never", "always"])
@pytest.mark.parametrize("form", FORMS)
def test_what_users_write_is_compiled_and_means_the_same(form, when):
    with tp.jit(when):
        mdp = tp.MDP.from_events(*FORMS[form], 0.9)
    assert mdp.notes == ()
    assert_same(mdp, by_hand(*FORMS[form]))


@pytest.mark.parametrize(
    ("transition", "reason"),
    [(lambda state, order, demand: (order, float(Fraction(demand, 3))), "Fraction"), (halved, "other results")],
)
def test_what_cannot_be_compiled_works_and_says_why(transition, reason):
    with tp.jit("always"):
        mdp = tp.MDP.from_events(STOCK, range(3), COIN, transition, 0.9)
    assert any("could not be compiled" in line and reason in line for line in tp.solve(mdp).view().lines)
    assert_same(mdp, by_hand(STOCK, range(3), COIN, transition))


@pytest.mark.parametrize("when", ["never", "always"])
@pytest.mark.parametrize(
    ("result", "complaint"),
    [
        (lambda state: (state.stock * 3, 0.0), "stock is 7500, but stock runs from 0 to 2999"),
        (lambda state: (0.5, 0.0), "stock is 0.5"),
        (lambda state: ((0, 0), 0.0), "one value for each of stock|stock is"),
        (lambda state: (0, np.nan), "must be finite"),
        (lambda state: (0, 1 / (state.stock - 2500)), "ZeroDivisionError"),
        (lambda state: (PRICES[state.stock], 0), "IndexError"),
        (lambda state: None, "returned None"),
    ],
)
def test_a_fault_in_one_place_is_named(result, complaint, when):
    def transition(state, order, demand):
        if state.stock == 2500 and order == 1 and demand == 2:
            return result(state)
        return state, 0

    with tp.jit(when), pytest.raises(tp.InputError, match=complaint) as caught:
        tp.MDP.from_events({"stock": range(3000)}, range(3), COIN, transition)
    assert "state (stock=2500), action 1 and event 2" in str(caught.value)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"variables": {"my stock": range(3)}}, "cannot be a name"),
        ({"variables": {"stock": 6}}, "range"),
        ({"variables": {"stock": []}}, "at least 1"),
        ({"variables": dict.fromkeys("abcdefghij", range(100))}, "limit"),
        ({"events": {0: 0.5, 1: 0.4}}, "add up to 0.9"),
        ({"events": {0: 1.5, 1: -0.5}}, "probability of 1"),
        ({"events": stats.norm()}, "continuous"),
        ({"events": stats.poisson}, "parameters"),
        ({"events": stats.poisson(-1)}, "outside the range"),
        ({"events": stats.zipf(1.1)}, "over 1,000,000"),
        ({"events": lambda state, order: {0: 1.0 - 0.5 * (state.stock == 4)}}, r"action 0 in state State\(stock=4\)"),
        ({"transition": lambda state, order: (0, 0)}, r"\(state, action, event\)"),
        ({"transition": lambda *_: (0, random.random())}, "no random numbers"),
        ({"allowed": lambda state, order: state.stock != 3}, r"\(stock=3\).*no action is allowed"),
        ({"allowed": lambda state, order: state.stok}, r"allowed failed for state \(stock=0\) and action 0"),
        ({"variables": {"a": [0, 1], "b": [0, 1]}, "transition": lambda s, a, e: (s.a, s.b, 1)}, "in brackets"),
        ({"transition": lambda s, a, e: (0, 1, 2.5)}, "true or false"),
        ({"start": {"stock": 9}}, "runs from 0 to 5"),
    ],
)
def test_bad_input(change, complaint):
    with pytest.raises(tp.InputError, match=complaint):
        tp.MDP.from_events(**{"variables": STOCK, "actions": range(3), "events": COIN, "transition": restock} | change)


def seen_events(events, **options):
    """The distribution of a whole number, as the model has it."""
    mdp = tp.MDP.from_events({"seen": range(-99, 200)}, [0], events, lambda _, __, event: (event, 0), **options)
    return {each.next_state.seen: each.probability for each in mdp.outcomes(0, 0)}, mdp.notes


def test_a_distribution_with_no_end_is_cut():
    chances, (note,) = seen_events(stats.poisson(3))
    assert stats.poisson(3).sf(max(chances)) <= 1e-12 < stats.poisson(3).sf(max(chances) - 1)
    assert f"cut above {max(chances)}." in note and "bound is for the cut model" in note
    assert seen_events(stats.geom(0.5), tail=0.1)[0] == pytest.approx({1: 0.5, 2: 0.25, 3: 0.125, 4: 0.125})
    chances, (note,) = seen_events(stats.skellam(3, 3))
    assert min(chances) == -max(chances) and "below" in note and sum(chances.values()) == pytest.approx(1)


def test_other_distributions():
    assert seen_events(stats.binom(2, 0.5, loc=1)) == (pytest.approx({1: 0.25, 2: 0.5, 3: 0.25}), ())
    assert seen_events(stats.rv_discrete(values=([1, 50], [0.3, 0.7])))[0] == pytest.approx({1: 0.3, 50: 0.7})
    assert seen_events({1: 3, 2: 1, 300: 0}, rescale=True)[0] == pytest.approx({1: 0.75, 2: 0.25})
    both = {"sold": stats.binom(2, 0.5), "returned": {0: 0.9, 1: 0.1}}
    mdp = tp.MDP.from_events(STOCK, [0], both, lambda _, __, event: (2 - event.sold + event.returned, 0))
    chances = {each.next_state.stock: each.probability for each in mdp.outcomes(0, 0)}
    assert chances == pytest.approx({0: 0.225, 1: 0.475, 2: 0.275, 3: 0.025})


def test_scipys_distribution_by_state():
    mdp = tp.MDP.from_events(STOCK, range(2), lambda state, order: stats.binom(state.stock, 0.3), restock, 0.9)
    listed = lambda state, _: {k: stats.binom.pmf(k, state.stock, 0.3) for k in range(state.stock + 1)}  # noqa: E731
    assert_same(mdp, by_hand(STOCK, range(2), listed, restock))


@pytest.mark.parametrize("when", ["never", "always"])
def test_allowed_actions(when):
    def within_room(state):
        return range(min(3, 6 - state.stock))

    with tp.jit(when):
        ruled = tp.MDP.from_events(STOCK, range(3), COIN, restock, 0.9, lambda state, order: state.stock + order <= 5)
    assert ruled.notes == ()
    for mdp in ruled, tp.MDP.from_events(STOCK, within_room, COIN, restock, 0.9):
        assert_same(mdp, by_hand(STOCK, within_room, COIN, restock))


def test_a_table_that_is_not_stored():
    for form in "returns of three forms", "events by state":
        mdp, twin = tp.MDP.from_events(*FORMS[form], 0.9, stored=False), by_hand(*FORMS[form])
        for options in {}, {"horizon": 3}, {"method": "vi"}, {"method": "mpi"}, {"method": "pi"}, {"minimize": True}:
            assert_same(mdp, twin, **options)
        assert tp.evaluate(mdp, "random").values == pytest.approx(tp.evaluate(twin, "random").values)
    for work in lambda: tp.learn(mdp, steps=5), lambda: tp.solve(mdp, gamma=1), lambda: tp.decide(mdp):
        with pytest.raises(tp.InputError, match="stored=True"):
            work()


@pytest.mark.parametrize("when", ["never", "always"])
def test_a_model_that_depends_on_the_period(when):
    seasons = [COIN, {0: 0.5, 4: 0.5}, {3: 1.0}]

    def transition(state, order, demand, period):
        after, reward = restock(state, order, demand)
        return after, reward - period * order

    def value(stock, period, choose):
        if period == 3:
            return stock / 2
        after = lambda *step: transition(namedtuple("S", "stock")(stock), *step, period)  # noqa: E731
        each = [[(p, *after(order, demand)) for demand, p in seasons[period].items()] for order in range(3)]
        return choose([sum(p * (reward + value(to, period + 1, choose)) for p, to, reward in own) for own in each])

    for events in seasons, lambda state, order, period: seasons[period]:
        with tp.jit(when):
            mdp = tp.MDP.from_events(STOCK, range(3), events, transition, 1)
            options = {"horizon": 3, "final_values": lambda state: state.stock / 2}
            solution, evaluation = tp.solve(mdp, **options), tp.evaluate(mdp, "random", **options)
        assert solution.values == pytest.approx([value(stock, 0, max) for stock in range(6)]) and not solution.mdp.notes
        assert evaluation.values == pytest.approx([value(stock, 0, np.mean) for stock in range(6)])
    for work in lambda: tp.solve(mdp), lambda: tp.learn(mdp, steps=5), lambda: tp.decide(mdp):
        with pytest.raises(tp.InputError, match="depends on the period"):
            work()
    with pytest.raises(tp.InputError, match="only 3 periods"):
        tp.solve(tp.MDP.from_events(STOCK, range(3), seasons, restock), horizon=4)


def test_a_model_keeps_the_parameters_that_it_was_built_with():
    models, fees = [], [0]
    for price in 1, 10:
        fees[0] = price
        models.append(tp.MDP.from_events(STOCK, [0], COIN, lambda s, a, e, period: (s, price + fees[0]), 1))  # noqa: B023
    assert [tp.solve(mdp, horizon=2).start_value for mdp in models] == [4, 40]


def test_states_keep_their_names(cli, tmp_path):
    mdp = tp.MDP.from_events(*FORMS["fractions and text"], 0.9, start={"sky": "hot", "level": 0.25})
    solution = pickle.loads(pickle.dumps(tp.solve(mdp)))
    assert repr(next(iter(solution.policy))) == "State(level=0.0, sky='cold')"
    assert solution.start_value == solution.value((0.25, "hot")) == solution.value("level=0.25, sky=hot")
    assert list(solution.to_frame()) == ["level", "sky", "action", "value"]
    assert {"level", "sky"} <= {
        text for axis in solution.plot().axes for text in (axis.get_xlabel(), axis.get_ylabel())
    }
    for format in "csv", "parquet":
        solution.save(tmp_path / format, format)
        assert tp.evaluate(mdp, tmp_path / format / f"policy.{format}").values == pytest.approx(solution.values)
    assert pd.read_csv(tmp_path / "csv" / "policy.csv").level.tolist() == solution.to_frame().level.tolist()
    assert tp.evaluate(mdp, solution.to_frame()).values == pytest.approx(solution.values)


@pytest.mark.parametrize("names", [["stock"], ["state"], ["value", "state"], ["a", "b", "größe"]])
def test_files_and_pictures_for_any_variables(names, tmp_path):
    variables = dict(zip(names, [range(-2, 4), ["=x", "007"], [False, True]]))
    mdp = tp.MDP.from_events(variables, range(3), COIN, lambda s, a, e: ((a + e - 1, *s[1:]), s[0] * (a - 1)), 0.9)
    solution = tp.solve(mdp)
    assert (tmp_path / "policy.png") in solution.save(tmp_path)
    assert tp.evaluate(mdp, tmp_path / "policy.csv").values == pytest.approx(solution.values)
    assert tp.solve(mdp, horizon=1, final_values=tmp_path / "values.csv").values == pytest.approx(solution.values)


def test_it_is_a_problem_like_any_other(tmp_path):
    mdp = tp.MDP.from_events(STOCK, range(3), COIN, restock, 0.9)
    best, run = tp.solve(mdp), tp.learn(mdp, steps=3000)
    assert best.policy[2] == best.policy[2,] == best.policy[{"stock": 2}] and run.policy_value > 0.95 * best.start_value
    run.agent.save(tmp_path / "agent.npz")
    assert tp.load_agent(tmp_path / "agent.npz", mdp).q == run.agent.q
    assert tp.decide(mdp, state=3, simulations=3000).action == best.policy[3]
    assert tp.solve(mdp, "lrtdp").start_value == pytest.approx(best.start_value, abs=1e-5)
    fitted = tp.fit(tp.simulate(mdp, "random", episodes=20), 0.9)
    assert tp.evaluate(mdp, fitted.policy).start_value > 0.95 * best.start_value
    assert {"state_stock", "next_state_stock"} < set(tp.simulate(mdp, episodes=1).to_frame())


def test_named_events_in_either_order():
    one = {"demand": {0: 0.1, 1: 0.9}, "returns": {0: 0.8, 1: 0.2}}
    both = [one, dict(reversed(one.items()))]
    for events in both, lambda state, action, period: both[period]:
        mdp = tp.MDP.from_events({"x": [0]}, [0], events, lambda state, _, event: (state, event.demand), 1)
        assert tp.solve(mdp, horizon=2).start_value == pytest.approx(1.8)


def test_numbers_are_taken_up_to_rounding():
    assert seen_events({1: 0.2, -1: 0.8, 0: 1 - 0.8 - 0.2})[0] == pytest.approx({1: 0.2, -1: 0.8})
    mdp = tp.MDP.from_events(
        {"x": [0, 1]}, np.arange(0, 1, 0.1), stats.poisson(3, loc=0.1), lambda s, a, e: (s, a + e), 0
    )
    assert tp.evaluate(mdp, lambda state: 0.3).start_value == pytest.approx(3.4)
    assert tp.MDP.from_events({"x": [0, np.inf]}, [0], COIN, lambda *_: (np.inf, 0)).outcomes(0, 0)[0][1] == (np.inf,)


def test_python_takes_over_where_machine_code_would_differ():
    def priced(state, order, demand, period):
        return state, round(2.675 if state.stock == 2500 and period else 1.0, 2)

    def unset(state, order, demand):
        if state.stock != 2500:
            cost = 1.0
        return state, cost

    with tp.jit("always"):
        mdp = tp.MDP.from_events({"stock": range(30_000)}, [0], COIN, priced, 1)
        assert tp.solve(mdp, horizon=2).value(2500) == pytest.approx(3.67) and not mdp.at(1).notes
        with pytest.raises(tp.InputError, match=r"stock=2500.*UnboundLocalError"):
            tp.MDP.from_events({"stock": range(30_000)}, [0], COIN, unset)


def test_objects_and_classes_keep_their_parameters_too_and_can_be_pickled(monkeypatch):
    mdp = tp.MDP.from_events(STOCK, [0], COIN, lambda s, a, e, t: (s, Plain.fee + SHOP.price), 1)
    monkeypatch.setattr(Plain, "fee", 100)
    monkeypatch.setattr(SHOP, "price", 100)
    assert [tp.solve(each, horizon=2).start_value for each in (mdp, pickle.loads(pickle.dumps(mdp)))] == [8, 8]


def test_a_pandas_column_is_a_policy_by_its_index():
    mdp = tp.MDP.from_events({"x": range(3)}, [1, 2, 3], COIN, lambda state, action, _: (state, action), 0)
    assert list(tp.evaluate(mdp, pd.Series([1, 1, 2])).values) == [1, 1, 2]
    assert list(tp.evaluate(mdp, pd.Series({2: 1, 1: 3, 0: 2})).values) == [2, 3, 1]


def test_a_plan_that_changes_by_period_can_be_evaluated():
    mdp = tp.MDP.from_events(STOCK, range(3), [COIN, {4: 1.0}, {0: 1.0}], restock, 1)
    plan = tp.solve(mdp, horizon=3)
    for policy in plan, lambda state, period: plan.policy_at(period)[state]:
        assert tp.evaluate(mdp, policy, horizon=3).values == pytest.approx(plan.values)
    assert tp.evaluate(mdp, plan.policy, horizon=3).start_value < plan.start_value
    with pytest.raises(tp.InputError, match=r"^mdp depends on the period"):
        tp.simulate(mdp)


def test_a_bias_serves_as_final_values(tmp_path):
    mdp = tp.MDP.from_events(STOCK, range(3), COIN, restock, 1)
    (steady := tp.solve(mdp, criterion="average")).save(tmp_path)
    for final in steady, tmp_path / "values.csv":
        assert tp.solve(mdp, horizon=4, final_values=final).values == pytest.approx(steady.bias + 4 * steady.gain)
