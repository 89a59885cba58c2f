"""A run of either command: read, feed the job, write, and save so that it can go on later."""

import logging
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from gemcore.cli.console import CommandError, counted, progress, say
from gemcore.cli.job import Job, Lines, Options
from gemcore.cli.options import RunOptions
from gemcore.cli.output import Output
from gemcore.cli.paths import check_paths
from gemcore.cli.state import Run, load_state, save_state, sole_use
from gemcore.fleet import DaskFleet, Fleet
from gemcore.report import write_report
from gemcore.tables import OtherLogError, Rows, TableError, TableReader


class _Stopped(Exception):
    pass


def run_job(kind: type[Job[Options]], options: Options) -> int:
    check_paths(options)
    with ExitStack() as resources:
        return _Runner(kind, options, resources).run()


class _Runner:
    def __init__(self, kind: type[Job[Options]], options: Options, resources: ExitStack) -> None:
        self._options: RunOptions = options
        fixed = kind.fixed_options(options)
        fixed |= {"--by": options.by, "--method": options.method, "--seed": options.seed}
        saved = None
        if options.state:
            resources.enter_context(sole_use(options.state))
            if Path(options.state).exists():
                saved = load_state(options.state, kind, fixed)
        self._reader = reader = resources.enter_context(
            TableReader(
                options.file,
                expected=kind.named_columns(options),
                encoding=options.encoding,
                decimal=options.decimal,
                header_line=options.header_line,
            )
        )
        if saved:
            fleet, self._run = saved
            self._resume()
        else:
            job = kind(options, reader)
            fleet = Fleet(job.new_model(options))
            self._run = Run(fixed, job, reader.bookmark())
        self._job = job = self._run.job
        job.start(options, reader, terminal=options.output == "-" and sys.stdout.isatty())
        for name in job.columns():
            reader.column(name)
        self._models: Fleet | DaskFleet = fleet
        if options.scheduler:
            logging.disable(logging.ERROR)  # Dask logs a traceback for each failure that it raises
            resources.callback(logging.disable, logging.NOTSET)
            self._models = resources.enter_context(DaskFleet(fleet, options.scheduler))
        self._output = self._open_output(options.output, resources) if options.output else None
        self._signal = self._notes_said = 0
        self._unsaved = False
        self._saved_at = time.monotonic()

    def _resume(self) -> None:
        reader, run, state = self._reader, self._run, self._options.state
        try:
            same = reader.resume(run.bookmark, new_log=self._options.new_log or reader.live)
        except OtherLogError:
            raise CommandError(
                f"{reader.name} is not the log that {state} has read: its first rows differ. "
                "If it holds the rows that come next, add --new-log"
            ) from None
        except TableError as error:
            raise CommandError(f"{error}, so it does not match {state}") from None
        if same:
            run.unfinished = None  # it is read again
        rest = "those that follow them in" if same else "every row of"
        say(f"{state} has read {counted(run.job.rows, 'row')}; going on with {rest} {reader.name}.")

    def _open_output(self, path: str, resources: ExitStack) -> Output:
        run = self._run
        output = Output(path, run.job.header(), run.written if run.job.rows else None, resources)
        if output.can_retract and run.job.rows:
            if not output.written.size:
                say(f"{path} starts after row {run.job.rows:,}.")
            elif run.written_rows < run.job.rows:
                gap = f"{run.written_rows + 1:,} to {run.job.rows:,}"
                say(f"{path} lacks rows {gap}, which were read by a run without it.")
            if output.written != run.written:  # or a kill would leave a file that the state refuses
                self._output = output
                self._save()
        return output

    def run(self) -> int:
        with self._noting_signals():
            try:
                self._follow()
            except _Stopped:
                pass
            except TableError:
                self._save_if_changed()
                raise
            self._save_if_changed()
            if not self._signal:
                self._finish()
            self._say_notes()
            if self._signal:
                kept = " The state is saved." if self._options.state and self._job.rows else ""
                say(f"Stopped after row {self._job.rows:,}.{kept}")
            if not self._job.rows and not self._signal:
                raise CommandError(f"{self._reader.name} has no rows of data")
            if not self._job.rows:
                return 128 + self._signal
            self._write_report()
            code = self._job.conclude(self._options, self._fleet())
        return 128 + self._signal if self._signal else code

    def _follow(self) -> None:
        reader, job = self._reader, self._job
        reader.while_waiting(self._attend)
        bar = sys.stderr.isatty() and not (self._output and self._output.is_terminal)
        if self._run.unfinished:  # the log before has ended, so its last row was whole
            rows, self._run.unfinished = self._run.unfinished, None
            self._feed(rows)
        with progress(bar) as show:
            for rows in reader.batches(job.columns(), job.block_rows(), growing=True):
                self._feed(rows)
                show(job.rows, reader.share_read)
                self._attend()
        try:
            self._run.unfinished = reader.unfinished(job.columns())
        except TableError as error:
            if not self._options.state:
                raise
            say(f"{error}. The line has no end yet, so it is left for the next run.")
        self._unsaved |= self._run.unfinished is not None

    def _feed(self, rows: Rows) -> None:
        self._write(self._job.feed(self._models, rows))
        self._unsaved = True

    def _finish(self) -> None:
        """Take the end of the input: a last line with no line end, and batches that are not full.

        This comes after the last save, since the log may grow and complete them. With a state
        their lines go only to a file, from which the next run takes them back.
        """
        job, last = self._job, self._run.unfinished
        lines = [*(job.feed(self._models, last) if last else []), *job.finish(self._models)]
        if self._options.state and lines and self._output and not self._output.can_retract:
            say("The log ends in a part batch or an open line, whose output waits for more rows.")
            lines = []
        if job.rows:
            self._write(lines)

    def _attend(self) -> None:
        """Between two blocks, and while a pipe is silent."""
        self._say_notes()
        if self._signal:
            raise _Stopped
        if self._unsaved and time.monotonic() - self._saved_at >= self._options.save_every:
            self._save_if_changed()
            if self._reader.live:
                self._write_report()

    def _say_notes(self) -> None:
        for note in self._reader.notes[self._notes_said :]:
            say(f"{self._reader.name}: {note}.")
            self._notes_said += 1

    def _write(self, lines: Lines) -> None:
        if self._output:
            self._output.write(lines)

    def _save_if_changed(self) -> None:
        if self._unsaved and self._options.state:
            self._save()
        self._unsaved, self._saved_at = False, time.monotonic()

    def _save(self) -> None:
        run = self._run
        if self._output and self._output.can_retract:
            self._output.sync()
            run.written, run.written_rows = self._output.written, run.job.rows
        run.bookmark = self._reader.bookmark()
        if path := self._options.state:
            save_state(path, self._fleet(), run)

    def _write_report(self) -> None:
        if path := self._options.report:
            fleet, job = self._fleet(), self._job
            title = f"{job.title()}: {Path(self._reader.name).name}"
            try:
                write_report(path, title, job.report(fleet))
            except OSError as error:
                raise CommandError(f"{path} cannot be written: {error.strerror}") from error

    def _fleet(self) -> Fleet:
        models = self._models
        return models if isinstance(models, Fleet) else models.gather()

    @contextmanager
    def _noting_signals(self) -> Iterator[None]:
        """The first signal asks for a stop at the next whole block. A second ends the process."""

        def note(number: int, _: Any) -> None:
            self._signal = number
            signal.signal(number, signal.SIG_DFL)

        before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
