"""Two published search controls against the built-in ones, each with five updates a step."""

import gain_times_need
import small_backups

import tabplan as tp

agents = {
    "random pairs": tp.DynaQ(),
    "prioritized sweeping": tp.PrioritizedSweeping(),
    "small backups": small_backups.agent,
    "gain times need": gain_times_need.agent,
}

if __name__ == "__main__":
    comparison = tp.compare("dyna-maze", agents, vary={"planning_steps": [5]}, runs=30, episodes=10, workers=1)
    for row in comparison.results:
        if row["measure"] == "real_steps":
            gap = "" if row["real"] is None else f", a gap of {row['difference']:.0f} (real: {row['real']})"
            print(f"{row['agent']:>40}: {row['mean']:.0f} steps for ten episodes{gap}")
    small = tp.learn("gym:FrozenLake-v1", small_backups.agent, steps=5000).agent
    small.plan(10**7)
    assert abs(small.values - tp.solve(small.model).values).max() < 1e-5  # small backups add up to full ones
