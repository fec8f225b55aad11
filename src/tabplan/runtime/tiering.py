"""When to stop interpreting a kernel and compile it.

A kernel is compiled once the time at stake reaches the price of its machine code. Where nothing is known of the
future, that is the time spent so far, and no job then takes over twice as long as it needed to (the ski-rental
rule). Where a job has a stated budget, it is the time that the rest would take at the pace so far.

Prices are in seconds, and are scaled to the speed of the machine.
"""

import atexit
import contextlib
import functools
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Self

from .cache import Entry
from .errors import one_of

MODES = ("auto", "always", "never")

# All kernels share the first two: importing Numba, and its setting up when it first compiles.
_IMPORT_PRICE, _SETUP_PRICE = 0.15, 0.3
_LOAD_PRICE = 0.005  # of machine code that is on disk
_REFERENCE_LOOP = 4.9e-4  # what `_slowness` times, on the machine that the prices were measured on
_SECONDS_PER_WORK = 2e-7  # a first guess, until a kernel has been timed
_TRIAL = 0.15  # the share of the price to spend before a forecast counts in full

_mode: ContextVar[str | None] = ContextVar("mode", default=None)


_IS_DISABLED = os.environ.get("NUMBA_DISABLE_JIT", "0").strip() not in ("", "0")


@functools.cache
def _default_mode() -> str:
    return one_of("TABPLAN_JIT setting", os.environ.get("TABPLAN_JIT") or "auto", MODES)


def mode() -> str:
    return "never" if _IS_DISABLED else _mode.get() or _default_mode()


@contextlib.contextmanager
def jit(when: str) -> Iterator[None]:
    """Within this block, compile "always", "never", or where it pays ("auto").

    Use "never" to debug a part, and "always" to time something. The variable `TABPLAN_JIT` sets the default.
    """
    token = _mode.set(one_of("jit setting", when, MODES))
    try:
        yield
    finally:
        _mode.reset(token)


def preferring(when: str) -> contextlib.AbstractContextManager[None]:
    """As `jit`, unless the user has chosen."""
    return jit(when) if mode() == "auto" else contextlib.nullcontext()


class Workload:
    """A job, with the `share` of it that is done. Within one that `must_not_wait`, nothing compiles."""

    def __init__(self, must_not_wait: bool = False) -> None:
        self.must_not_wait, self.share = must_not_wait, 0.0
        self.spent: dict[Account, float] = {}  # on interpreting
        self.waited = 0.0  # for machine code

    def __enter__(self) -> Self:
        self._token = _workload.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _workload.reset(self._token)
        current_workload().waited += self.waited


_workload: ContextVar[Workload | None] = ContextVar("workload", default=None)


def current_workload() -> Workload:
    return _workload.get() or Workload()


@functools.cache
def _slowness() -> float:
    """How many times longer Python takes here than on the reference machine."""

    def timed() -> float:
        began = time.perf_counter()
        sum(max(number, 7) % 3 for number in range(5_000))
        return time.perf_counter() - began

    return sorted(timed() for _ in range(5))[2] / _REFERENCE_LOOP


def is_worth_compiling(seconds_in_python: float, compile_seconds: float) -> bool:
    """For a user's function, which is never on disk, and whose work is known beforehand."""
    shared = _IMPORT_PRICE * ("numba" not in sys.modules) + _SETUP_PRICE * (not Account._has_compiled)
    return mode() == "always" or (mode() == "auto" and seconds_in_python > (compile_seconds + shared) * _slowness())


class Account:
    """What interpreting one kernel has cost, and what compiling it would."""

    _has_compiled = False  # any kernel, in this process

    def __init__(self, compile_seconds: Callable[[], float], entry: Callable[[], Entry | None]) -> None:
        self._compile_seconds, self._entry = compile_seconds, entry
        self.spent = self._work = 0.0

    @functools.cached_property
    def is_on_disk(self) -> bool:
        return bool((entry := self._entry()) and entry.has_code())

    @functools.cached_property
    def _unpaid(self) -> float:
        """Earlier processes have paid part of the price, so a small job that is run again and again gets compiled."""
        return self.compile_seconds() - (entry.seconds_interpreted() if (entry := self._entry()) else 0.0)

    @property
    def price(self) -> float:
        return max(0.0 if self.is_on_disk else self._unpaid, _LOAD_PRICE * _slowness())

    def shared_price(self) -> float:
        price = _IMPORT_PRICE * _slowness() * ("numba" not in sys.modules)
        if not (Account._has_compiled or self.is_on_disk):
            price += max(_SETUP_PRICE * _slowness() + min(self._unpaid, 0), 0)
        return price

    def compile_seconds(self) -> float:
        return self._compile_seconds() * _slowness()

    def charge(self, seconds: float, work: float) -> None:
        workload = current_workload()
        workload.spent[self] = workload.spent.get(self, 0.0) + seconds
        self.spent, self._work = self.spent + seconds, self._work + work
        _open_accounts.add(self)

    def is_due(self, work: float) -> bool:
        """Whether to compile before a call that has so much work to do."""
        workload, prior = current_workload(), 0.01
        stake = work * (self.spent + prior) / (self._work + prior / _SECONDS_PER_WORK)
        if workload.must_not_wait:  # but for a call that would keep it waiting longer than compiling does
            return stake > _LOAD_PRICE and stake > self.price + self.shared_price()
        if workload.share > 0 and (spent := workload.spent.get(self, 0.0)) > _LOAD_PRICE / 10:
            trust = min(spent / (_TRIAL * (self.price + self.shared_price())), 1)
            stake += self.spent - spent + max(trust * spent * (1 - workload.share) / workload.share, spent / 2)
        else:
            stake += self.spent
        if stake < _LOAD_PRICE or stake < self.price:
            return False
        others = [account for account in list(_open_accounts) if account is not self and account.spent > _LOAD_PRICE]
        return stake - self.price + sum(max(other.spent - other.price, 0) for other in others) >= self.shared_price()

    def close(self, has_compiled: bool) -> None:
        _open_accounts.discard(self)
        Account._has_compiled |= has_compiled

    def carry_forward(self, share: float) -> None:
        if self.spent > _LOAD_PRICE and (entry := self._entry()):
            entry.add_seconds(share * self.spent)


_open_accounts: set[Account] = set()


@atexit.register
def _carry_forward() -> None:
    """Only the time beyond that of loading machine code was lost."""
    total = sum(account.spent for account in _open_accounts)
    if total > _IMPORT_PRICE and mode() == "auto":
        for account in _open_accounts:
            account.carry_forward(1 - _IMPORT_PRICE / total)
