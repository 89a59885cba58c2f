"""The `gemcore` command. A command's module is imported only to run it, so `--help` is quick."""

import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from types import ModuleType

from gemcore.cli.arguments import build_parser, with_signs
from gemcore.cli.console import CLOSED_PIPE, FAILED, INTERRUPTED, CommandError, say
from gemcore.extras import MissingExtraError

__all__ = ["main"]

_LARGE_ARRAY = 8 << 20  # bytes


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        parser = build_parser()
        options = parser.parse_args(with_signs(sys.argv[1:] if arguments is None else arguments))
        if options.command is None:
            parser.print_help(sys.stderr)
            parser.exit(2)
        code: int = _imported(options.command, is_own_process=arguments is None).main(options)
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        for stream in (sys.stdout, sys.stderr):  # or Python complains when it flushes them at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return CLOSED_PIPE
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        say(f"gemcore: {place}{error.strerror or error}")
        return FAILED
    except (CommandError, ValueError, MissingExtraError) as error:
        say(f"gemcore: {error}")
        return error.code if isinstance(error, CommandError) else FAILED


def _imported(command: str, is_own_process: bool) -> ModuleType:
    if not is_own_process:
        return importlib.import_module(f"gemcore.cli.{command}")
    # glibc gives each block's arrays back to the system, until a larger one has been freed.
    bytes(_LARGE_ARRAY)
    # OpenBLAS's idle threads would spin for a tenth of a second, on cores that the run needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    gc.disable()  # modules are no garbage, and searching them would lengthen the start and the exit
    try:
        return importlib.import_module(f"gemcore.cli.{command}")
    finally:
        gc.freeze()
        gc.enable()
