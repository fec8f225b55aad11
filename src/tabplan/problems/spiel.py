"""The games of OpenSpiel, as simulators. A state is OpenSpiel's own, and chance moves are made within a step."""

import difflib
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..mdp.sampling import draw
from ..mdp.simulator import Simulator
from ..runtime.errors import InputError

_LONG_GAME = 200  # moves. One that can last so long without chance tends to have a rule against going round in circles


@dataclass(frozen=True)
class SpielGame:
    game: Any
    is_zero_sum: bool  # and for two
    has_history: bool  # that may matter, as where a position must not be repeated

    def start(self, rng: np.random.Generator) -> Any:
        return _past_chance(self.game.new_initial_state(), rng)

    def step(self, state: Any, action: int, rng: np.random.Generator) -> tuple[Any, Any, bool]:
        after = _past_chance(state.child(action), rng)
        if self.is_zero_sum:
            mover = state.current_player()
            return after, after.player_return(mover) - state.player_return(mover), after.is_terminal()
        gains = [new - old for new, old in zip(after.returns(), state.returns())]
        return after, gains if len(gains) > 1 else gains[0], after.is_terminal()

    def actions(self, state: Any) -> list[int]:
        return state.legal_actions()  # type: ignore[no-any-return]

    def turn(self, state: Any) -> int:
        return max(int(state.current_player()), 0)

    def key(self, state: Any) -> Any:
        """Its text may leave out whose move it is, how long the game has run, and what a rule such as ko forbids."""
        if self.has_history:
            return tuple(state.history())
        return str(state), state.current_player(), state.move_number(), tuple(state.legal_actions())

    def state_of(self, given: Any) -> Any:
        """A copy of a state, or the state that some moves lead to: their numbers or their names, chance's included."""
        if "child" in dir(given):
            if str(given.get_game()) != str(self.game) and _about(given.get_game()) != _about(self.game):
                raise InputError(f"the state is one of {given.get_game()}, and the game is {self.game}.")
            state = given.clone()
        else:
            state = self.game.new_initial_state()
            moves = re.findall(r"(?:[^\s,(]|\(.*?\))+", given) if isinstance(given, str) else np.ravel(given).tolist()
            for move in moves:
                legal = state.legal_actions()
                names = {state.action_to_string(each): each for each in legal} | {str(each): each for each in legal}
                if str(move) not in names:
                    raise InputError(
                        f"{self.game} has no move {move!r} after {state.history()}. Its moves are {legal}."
                    )
                state.apply_action(names[str(move)])
        if state.is_chance_node():
            raise InputError(f"chance moves next in {self.game}, after {state.history()}. Apply its outcome first.")
        return state


def _about(game: Any) -> Any:
    return game.get_type().short_name, game.get_parameters()


def _past_chance(state: Any, rng: np.random.Generator) -> Any:
    while state.is_chance_node():
        outcomes, chances = zip(*state.chance_outcomes())
        state.apply_action(outcomes[draw(chances, rng.random())])
    return state


def make(name: str, options: dict[str, Any]) -> Simulator:
    """Takes the game's parameters out of `options`. They may also be in the name, as in "go(board_size=7)"."""
    try:
        import pyspiel
    except ImportError as error:
        raise InputError(f"spiel:{name} needs OpenSpiel. Install it with: pip install open_spiel") from error
    short, bracket, rest = name.partition("(")
    kinds = {kind.short_name: kind for kind in pyspiel.registered_games()}
    if (short := short.strip().lower().replace("-", "_")) not in kinds:
        near = difflib.get_close_matches(short, kinds, 1)
        raise InputError(f"OpenSpiel has no game {short!r}.{f' Did you mean {near[0]!r}?' if near else ''}")
    own = {key: options.pop(key) for key in list(options) if key in kinds[short].parameter_specification}
    try:
        parameters = pyspiel.game_parameters_from_string(short + bracket + rest) | own
        game = pyspiel.load_game(parameters.pop("name"), parameters)
    except (pyspiel.SpielError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"OpenSpiel cannot make {name!r}: {str(error).splitlines()[0]}") from error
    kind, types = game.get_type(), pyspiel.GameType
    for is_unfit, reason in [
        (kind.dynamics == types.Dynamics.SIMULTANEOUS, "its players move at the same time"),
        (kind.dynamics != types.Dynamics.SEQUENTIAL, "its players do not take turns"),
        (kind.information != types.Information.PERFECT_INFORMATION, "it hides information, which a search would see"),
        (kind.chance_mode == types.ChanceMode.SAMPLED_STOCHASTIC, "it draws in secret, which a search would foresee"),
    ]:
        if is_unfit:
            raise InputError(f"spiel:{name} cannot be searched: {reason}. Sequential games of perfect information can.")
    players = game.num_players()
    is_deterministic = kind.chance_mode == types.ChanceMode.DETERMINISTIC
    has_history = is_deterministic and (short == "go" or game.max_game_length() >= _LONG_GAME)
    rules = SpielGame(game, players == 2 and kind.utility == types.Utility.ZERO_SUM, has_history)
    return Simulator(
        rules.step,
        rules.actions,
        1.0,
        start=rules.start,
        max_episode_steps=game.max_game_length(),
        players=players,
        turn=rules.turn if players > 1 else None,
        key=rules.key,
        deterministic=is_deterministic,
        name=f"spiel:{name}",
    )


def rules_of(problem: Any) -> SpielGame | None:
    rules = getattr(problem.step, "__self__", None) if isinstance(problem, Simulator) else None
    return rules if isinstance(rules, SpielGame) else None
