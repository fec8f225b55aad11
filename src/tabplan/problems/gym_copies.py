"""Copies of a live Gymnasium environment that stand where it does, and that can neither see nor touch it."""

import contextlib
import io
import pickle
import random
import types
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs import toy_text
from gymnasium.utils import EzPickle
from gymnasium.wrappers import AddRenderObservation

from ..runtime.errors import InputError, cause
from ..runtime.marks import is_ours, names_in
from .gym_stepper import GymStepper, layers_of

_PYGAME_DEVICES = ("Surface", "Clock", "Font", "Window", "Sound")  # its other classes, such as Rect, may be state
_PLAIN = frozenset({int, float, str, bool, bytes, type(None), tuple})


class Copier:
    """Freezes an environment to bytes, and thaws copies from them.

    Every random generator in a copy is replaced by `generator`, since a copied one would show the real future.
    """

    def __init__(self, stepper: GymStepper, generator: np.random.Generator, name: str) -> None:
        self._stepper, self._generator, self._name = stepper, generator, name
        self._python_generator = random.Random()
        self._stand_ins: dict[type, Any] = {
            np.random.Generator: generator,
            np.random.RandomState: np.random.RandomState(generator.bit_generator),
            random.Random: self._python_generator,
        }
        self._shared: dict[int, Any] = {id(thing): thing for thing in stepper.constants() if thing is not None}
        self._spaces: dict[int, tuple[Any, Any]] = {}
        self._layers = {id(layer) for layer in layers_of(stepper.env)}
        self._observes_pictures = any(isinstance(layer, AddRenderObservation) for layer in layers_of(stepper.env))
        self._functions: dict[Any, list[str] | None] = {}

    def freeze(self, stepper: GymStepper | None = None) -> bytes:
        """By default the real one, without the wrappers that show or record it."""
        pickler = _Pickler(buffer := io.BytesIO(), self)
        try:
            pickler.dump(stepper or self._stepper.unwatched())
        except (pickle.PicklingError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{self._name} cannot be copied, which a search needs: {cause(error)}. Leave that out of its "
                "__getstate__, or give a tp.Simulator with a step function."
            ) from error
        return buffer.getvalue()

    def thaw(self, frozen: bytes, hide: bool = True) -> GymStepper:
        """With `hide`, the secrets that we know of are drawn anew."""
        if id(self._python_generator) in self._shared:
            self._python_generator.seed(self._generator.random())
        unpickler = pickle.Unpickler(io.BytesIO(frozen))
        unpickler.persistent_load = self._shared.__getitem__  # type: ignore[method-assign]
        stepper: GymStepper = unpickler.load()
        self.take_over(stepper)
        if hide and stepper.has_begun():
            with contextlib.suppress(AttributeError):  # it was never reset
                self._redraw_secrets(stepper.env.unwrapped)
        return stepper

    def _redraw_secrets(self, base: Any) -> None:
        """Blackjack's hole card, and the order in which MiniGrid's obstacles move."""
        if isinstance(base, toy_text.BlackjackEnv):
            base.dealer[1] = toy_text.blackjack.draw_card(self._generator)
        elif type(base).__name__ == "DynamicObstaclesEnv":
            base.obstacles.sort(key=lambda obstacle: tuple(obstacle.cur_pos))
            self._generator.shuffle(base.obstacles)

    def take_over(self, copy: GymStepper) -> None:
        """Have it draw from our generator, which a seeded reset undoes, and render only for its observations."""
        base = copy.env.unwrapped
        base.np_random = self._generator
        if not self._observes_pictures:
            base.render_mode = None

    def reference(self, thing: Any) -> int | None:
        """The number of what stands for `thing` in every copy, or None if each gets its own."""
        kind = type(thing)
        if kind in _PLAIN or id(thing) in self._shared:
            return None if kind in _PLAIN else id(thing)
        if kind in self._stand_ins or isinstance(thing, random.Random):
            thing = self._stand_ins.get(kind, self._python_generator)
        elif isinstance(thing, spaces.Space):
            thing = self._own_space(thing)
        elif _is_for_drawing(type(thing[0]) if kind is list and thing else kind):
            thing = None
        elif not (isinstance(thing, types.ModuleType | type | types.CodeType) or self._is_self_contained(thing)):
            return None
        self._shared[id(thing)] = thing
        return id(thing)

    def _own_space(self, space: Any) -> Any:
        """A space has a generator too, and an environment may sample from it."""
        if id(space) not in self._spaces:
            own = object.__new__(type(space))
            vars(own).update(vars(space), _np_random=self._generator)
            self._spaces[id(space)] = space, own  # with the original, so that no other takes its address
            if isinstance(parts := vars(space).get("spaces"), dict):
                own.spaces = {name: self._own_space(part) for name, part in parts.items()}
            elif isinstance(parts, tuple):
                own.spaces = tuple(map(self._own_space, parts))
        return self._spaces[id(space)][1]

    def _is_self_contained(self, thing: Any) -> bool:
        """Whether it is a function that can reach nothing of the environment."""
        if not isinstance(thing, types.FunctionType):
            return False
        if is_ours(thing):
            return True
        defaults = [*(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values()]
        return not (thing.__closure__ or self.globals_to_copy(thing)) and _PLAIN.issuperset(map(type, defaults))

    def globals_to_copy(self, function: types.FunctionType) -> list[str]:
        """The names through which a function reaches the environment, or a copy of it."""
        if (known := vars(function).get("_copied_globals", self._functions.get(function))) is None:
            self._functions[function] = known = []  # for one that calls itself
            names = sorted(names_in(function.__code__) & function.__globals__.keys())
            known += [name for name in names if self._leads_to_environment(function.__globals__[name])]
        return known

    def shared_globals(self, function: types.FunctionType) -> dict[str, Any]:
        """Those of its module, also where it is a copy that has some of its own."""
        namespace: dict[str, Any] = vars(function).get("_module_globals", function.__globals__)
        self._shared[id(namespace)] = namespace
        return namespace

    def _leads_to_environment(self, thing: Any) -> bool:
        if isinstance(thing, types.FunctionType):
            return bool(self.globals_to_copy(thing))
        return id(thing.__self__ if isinstance(thing, types.MethodType) else thing) in self._layers


def _is_for_drawing(kind: type) -> bool:
    package = str(kind.__module__).partition(".")[0]
    return package in ("matplotlib", "pyglet", "tkinter") or (package == "pygame" and kind.__name__ in _PYGAME_DEVICES)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, copier: Copier) -> None:
        super().__init__(file)
        self._copier = copier

    def persistent_id(self, thing: Any) -> int | None:
        return None if type(thing) in _PLAIN else self._copier.reference(thing)

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, EzPickle):  # which would be made anew from its arguments
            return _blank, (type(thing),), vars(thing), None, None, _fill
        if isinstance(thing, types.MethodType):
            return _method, (thing.__func__, thing.__self__)
        if isinstance(thing, types.CellType):
            return _blank, (types.CellType,), [thing.cell_contents], None, None, _fill_cell
        if isinstance(thing, types.FunctionType):  # a closure would share the real environment
            own = {name: thing.__globals__[name] for name in self._copier.globals_to_copy(thing)}
            made = thing.__code__, self._copier.shared_globals(thing), list(own), thing.__closure__
            return _function, made, (own, thing.__defaults__, thing.__kwdefaults__), None, None, _fill_function
        return NotImplemented


def _blank(kind: Any) -> Any:
    return kind.__new__(kind)


def _fill(thing: Any, fields: dict[str, Any]) -> None:
    vars(thing).update(fields)


def _method(function: Any, owner: Any) -> Any:
    return types.MethodType(function, owner)


def _fill_cell(cell: types.CellType, contents: list[Any]) -> None:
    cell.cell_contents = contents[0]


def _function(code: types.CodeType, namespace: dict[str, Any], own: list[str], closure: Any) -> Any:
    function = types.FunctionType(code, dict(namespace) if own else namespace, None, None, closure)
    vars(function).update(_copied_globals=own, _module_globals=namespace)
    return function


def _fill_function(function: types.FunctionType, contents: tuple[Any, Any, Any]) -> None:
    own, function.__defaults__, function.__kwdefaults__ = contents
    function.__globals__.update(own)
