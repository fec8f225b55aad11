"""The discount that an agent plans with, on a problem that has none.

Without a discount, an end component with no costs keeps any overestimate for ever: its actions are worth what its
states are, and its states what its actions are. The greedy policy then stays in it, and earns nothing. A discount
just under 1 removes such overestimates, but it also shrinks true values. So an agent looks at its model now and
then, and discounts only from the time that it finds one.
"""

import numpy as np

from ..mdp.problem import Problem
from ..solvers.graph import Graph
from .agent import Agent
from .learned import learned_mdp
from .roles import can_list

_FIRST_REVIEW = 1024
_LEAST_HORIZON = 1_000
_HORIZON_FOR_EACH_MOVE = 50  # of the longest way to an end, which then loses 2% of its value


def next_review(done: int) -> int:
    """The first count of steps, from `done` on, at which the discount is reviewed. Each is twice the last."""
    return max(_FIRST_REVIEW, 1 << max(done - 1, 0).bit_length())


def reviewed_discount(problem: Problem, agent: Agent) -> float:
    """A model of the user's own cannot be listed, so its agent never discounts."""
    if not can_list(agent.model) or not (agent.values.best > 0).any() or agent.seen.pair_count() == 0:
        return agent.gamma
    model, pairs = learned_mdp(problem, agent)
    graph, q = Graph(model.table), agent.values.q[pairs]
    could_stay = graph.end_components(graph.everything())[0] & (model.table.reward >= 0)
    if not could_stay.any():
        return 1.0
    is_greedy = q >= agent.values.best[graph.pair_state] - 1e-9 * np.abs(q)
    is_overestimated = (could_stay & is_greedy & (q > 0) & ~graph.reaching(is_greedy)[graph.pair_state]).any()
    if agent.gamma == 1 and not is_overestimated:
        return 1.0
    least = 1 / max(_LEAST_HORIZON, _HORIZON_FOR_EACH_MOVE * int(graph.walk(graph.everything()).distance.max()))
    # With small step sizes values fall slowly, so the discount grows while the overestimate lasts, and then eases.
    return 1 - float(np.clip((1 - agent.gamma) * (4 if is_overestimated else 0.25), least, 16 * least))
