"""Planning for the current state: heuristic search, rollout and MCTS, each written once for every simulator."""

from .controller import PLANNERS, Controller, decide
from .lookahead import HeuristicSearch
from .mcts import MCTS
from .planner import Decision
from .rollout import Rollout

__all__ = ["MCTS", "PLANNERS", "Controller", "Decision", "HeuristicSearch", "Rollout", "decide"]
