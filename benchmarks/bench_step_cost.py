"""What a step of the default agent costs beside one of prioritized sweeping, in time and in memory."""

import os

from timing import header, in_fresh_process, row

CODE = """
import time, tabplan as tp
problem, agent = {problem}, tp.{agent}(planning_steps=20)
tp.learn(tp.load("open-grid", size=30), agent, steps=20_000), problem.sampler
seconds = []
for seed in range(2):
    began = time.perf_counter()
    tp.learn(problem, agent, steps={steps}, seed=seed)
    seconds.append(time.perf_counter() - began)
print(min(seconds))
"""
WORLDS = {
    "Slippery grid": "tp.load('open-grid', size=round({states} ** 0.5))",
    "Grid with no slips": "tp.load('open-grid', size=round({states} ** 0.5), slip=0)",
    "Random task": "tp.load('random-task', states={states})",
}


def measure(problem, agent, steps):
    """Microseconds a step through `tp.learn`, its report included; and the process's peak megabytes."""
    code = CODE.format(problem=problem, agent=agent, steps=steps)
    # The first process may have to compile, which would count in its peak.
    _, megabytes, (seconds,) = [in_fresh_process(code, env=os.environ | {"TABPLAN_JIT": "always"}) for _ in range(2)][1]
    return float(seconds) / steps * 1e6, megabytes


def main():
    header("World", "States", "Microseconds a step: auto", "Sweeping", "Ratio", "MB: auto", "Sweeping", "Ratio")
    for name, problem in WORLDS.items():
        for states in 100, 1_000, 10_000, 100_000, 1_000_000:
            ours, theirs = (
                measure(problem.format(states=states), agent, 500_000) for agent in ("Auto", "PrioritizedSweeping")
            )
            memory = f"{ours[1]:.0f}", f"{theirs[1]:.0f}", ours[1] / theirs[1]
            row(name, f"{states:,}", ours[0], theirs[0], ours[0] / theirs[0], *memory)
