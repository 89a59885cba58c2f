"""Checks, before any work, that a run can write its files and will destroy none of the user's."""

import os
import sys
from itertools import combinations, product
from pathlib import Path

from gemcore.cli.console import MISUSED, CommandError
from gemcore.cli.options import RunOptions


def check_paths(options: RunOptions) -> None:
    if options.scheduler and not options.by:
        raise CommandError("--scheduler spreads the models of --by, so it needs --by", MISUSED)
    if options.new_log and not options.state:
        raise CommandError("--new-log needs --state", MISUSED)
    if len(options.long) not in (0, 2) or len(options.time) > 2:
        raise CommandError("write --long TAG,VALUE and --time COLUMN or --time DATE,TIME", MISUSED)
    if len(options.files) > 1 and any(map(_is_pipe, options.files)):
        raise CommandError("a pipe cannot be one of several files", MISUSED)
    if options.files == ["-"] and sys.stdin.isatty():
        say_how = "pipe a table into it, or give a file's name"
        raise CommandError(f"- reads standard input, which is the terminal; {say_how}", MISUSED)
    given = {"--state": options.state, "--report": options.report}
    given["--output"] = None if options.output == "-" else options.output
    paths = {flag: path for flag, path in given.items() if path is not None}
    for flag, path in paths.items():
        check_writable(flag, path)
    pairs = [*combinations(paths.items(), 2), *product(paths.items(), options.sources())]
    for (flag, path), (other_flag, other) in pairs:
        if _same_file(path, other):
            raise CommandError(f"{flag} and {other_flag} are the same file, {path}", MISUSED)


def check_writable(flag: str, path: str) -> None:
    target = Path(path).resolve()
    if flag == "--output" and Path(path).exists() and not target.is_dir():
        return  # written in place, and may be a device or a named pipe
    if path in ("", "-") or (target.exists() and not target.is_file()):
        raise CommandError(f"{flag} needs the name of a file, and {path!r} is not one", MISUSED)
    if flag == "--report" and target.exists() and not _is_page(target):
        raise CommandError(f"--report would replace {path}, which is not an HTML page", MISUSED)
    if not target.parent.is_dir():
        raise CommandError(f"{flag} {path}: there is no folder {target.parent}")
    if not os.access(target.parent, os.W_OK):
        raise CommandError(f"{flag} {path}: the folder cannot be written to")


def _is_pipe(path: str) -> bool:
    return path == "-" or (
        os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    )


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() in (".html", ".htm") or file.read(1) in (b"", b"<")


def _same_file(first: str, second: str) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return Path(first).resolve() == Path(second).resolve()
