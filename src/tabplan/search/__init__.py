"""Planning for the current state: heuristic search, rollout and MCTS, each written once for every simulator."""
