"""The entry point. Nothing heavy is imported until the arguments have passed."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.util import find_spec

from .arguments import parse
from .messages import in_options, note


def main(argv: Sequence[str] | None = None) -> int:
    """Return the exit status: 0, 1 for an error, 2 for bad usage, or the shell's for a signal."""
    options = parse(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if find_spec("duckdb") is None:
            raise ImportError("The command needs DuckDB, the cli extra. Run `pip install duckdb`.")
        from . import commands

        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_: note(f"warning: {in_options(str(text))}")
            getattr(commands, options.command)(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        note("interrupted")
        return 130
    except BrokenPipeError:
        # Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        note(f"error: {_explained(error)}")
        return 1
    return 0


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return in_options(str(error))
    return f"{type(error).__name__}: {error}"
