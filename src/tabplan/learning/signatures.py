"""Calling the methods of a plain Python agent as they are written: by their parameters' names, or else in order."""

import inspect
from collections.abc import Callable
from typing import Any

from ..runtime.errors import InputError
from ..runtime.parameters import named_parameters

# What each method can be given, in order, with the other names that people give to each.
_OFFERS = {
    "act": {"state": "s obs observation", "actions": "legal_actions valid_actions", "action_mask": "mask"},
    "observe": {
        "state": "s obs observation",
        "action": "a",
        "reward": "r",
        "next_state": "s2 s_next next_s s_prime state_next new_state next_obs next_observation",
        "terminated": "done terminal",
        "truncated": "",
    },
}
_NEVER_KNOWN = ("next_action", "a2", "a_next", "next_a", "a_prime", "info")


class Call:
    """Takes all that is on offer, in order, and passes on what the method asks for. `asked` has the places of those."""

    def __init__(self, title: str, name: str, method: Callable[..., Any]) -> None:
        offers, parameters = list(_OFFERS[name]), named_parameters(method)
        known = {
            word: offers.index(offer) for offer, words in _OFFERS[name].items() for word in [offer, *words.split()]
        }
        places = {each.name: known[each.name] for each in parameters if each.name in known}
        for place, each in enumerate(parameters):
            if each.name in places or each.default is not each.empty:
                continue
            if place >= len(offers) or place in places.values() or each.name in _NEVER_KNOWN:
                raise InputError(f"{title}.{name} asks for {each.name!r}, and can be given only {', '.join(offers)}.")
            places[each.name] = place
        kinds = {each.kind for each in inspect.signature(method).parameters.values()}
        if inspect.Parameter.VAR_POSITIONAL in kinds:
            self._in_order, self._by_name = [*places.values(), *range(len(places), 1 if name == "act" else 6)], {}
        else:
            self._in_order = [places.pop(each.name) for each in parameters if each.kind is each.POSITIONAL_ONLY]
            self._by_name = places
        self._method, self.asked = method, {*self._in_order, *self._by_name.values()}

    def __call__(self, *offered: Any) -> Any:
        by_name = {name: offered[place] for name, place in self._by_name.items()}
        return self._method(*[offered[place] for place in self._in_order], **by_name)
