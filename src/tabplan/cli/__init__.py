"""The command line: parse, call the public API, print.

Commands import their work when they run, so that `--help` never waits for NumPy or Numba.
"""

import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter, UnknownOptionError, UnusedCliTokensError

from .. import __version__
from ..runtime.errors import InputError
from ..runtime.signals import sigterm_as_interrupt
from .compare import compare, reproduce
from .decide import decide
from .evaluate import evaluate
from .fit import fit
from .learn import learn
from .listing import list_all
from .options import INTERRUPTED
from .simulate import simulate
from .solve import solve

app = App(
    name="tabplan",
    help="Planning and learning with tabular methods.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_int_as_exit_code_else_zero",
)
COMMANDS: list[Callable[..., int | None]] = [learn, solve, evaluate, simulate, decide, fit, compare, reproduce]
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)
app.command(list_all, name="list", sort_key=99)


def run() -> None:
    """The installed command."""
    gc.set_threshold(100_000)  # imports and labels are millions of objects, and almost none is garbage
    with sigterm_as_interrupt():
        status = main()
    gc.freeze()  # or the last collection walks all of Numba's objects, which takes longer than most jobs
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 1 done but falling short, 2 bad input, 130 interrupted."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # Windows gives a pipe or a file a code page that has no arrows
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
    warnings.showwarning = lambda message, *_: print(f"tabplan: {message}", file=sys.stderr)
    try:
        status: int = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # such as `tabplan ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except CycloptsError as error:
        print(f"tabplan: {error}{_hint(error, arguments[0])}", file=sys.stderr)
        return 2
    except (InputError, OSError) as error:
        print(f"tabplan: {error}", file=sys.stderr)
        return 2
    except MemoryError as error:
        print(f"tabplan: this machine has too little memory for that. {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("tabplan: interrupted.", file=sys.stderr)
        return INTERRUPTED


def _hint(error: CycloptsError, command: str) -> str:
    if command not in ("learn", "solve", "evaluate", "simulate", "decide", "compare"):
        return ""
    if isinstance(error, UnusedCliTokensError):
        return " An option takes one value, and may be repeated, as in --set slip=0.1 --set size=20."
    if isinstance(error, UnknownOptionError):
        agents = ", and an agent's as --vary planning-steps=5" * (command == "compare")
        return f" A problem's own options are given as --set slip=0.1{agents}."
    return ""
