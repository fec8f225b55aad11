"""`tabplan list`"""

import inspect
from typing import Any


def list_all(*, json: bool = False) -> None:
    """List the built-in problems with their options, and the agents, methods, planners and experiments.

    Args:
        json: Print one JSON object, and nothing else.
    """
    from ..api.solving import ALL_METHODS
    from ..book import EXPERIMENTS
    from ..learning.catalogue import AGENTS
    from ..problems.loader import BUILT_IN
    from ..search.controller import PLANNERS
    from . import output as show

    groups: dict[str, dict[str, Any]] = {
        "problems": BUILT_IN,
        "agents": AGENTS,
        "methods": ALL_METHODS,
        "planners": PLANNERS,
        "experiments": EXPERIMENTS,
    }
    if json:
        show.print_json({title: list(group) for title, group in groups.items()})
        return
    for title, group in groups.items():
        rows = []
        for name, item in group.items():
            rows.append([name, (inspect.getdoc(item) or "").partition("\n")[0].replace("`", "")])
            if group is BUILT_IN and (options := inspect.signature(item).parameters.values()):
                rows.append(
                    ["", "  --set " + " ".join(f"{o.name}={o.default}" for o in options if o.default is not None)]
                )
        show.print_rows([title.capitalize(), ""], rows)
        print()
    print("A problem may also be a maze, a transition table, a .map, a .racetrack, gym:ID or file.py:name.")
