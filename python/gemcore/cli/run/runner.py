"""A run of any command: read, feed the job, write, and save so that it can go on later."""

import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from gemcore.cli.console import CommandError, counted, noting_signals, progress, say
from gemcore.cli.job import Job
from gemcore.cli.options import RunOptions
from gemcore.cli.run.cells import Lines
from gemcore.cli.run.journal import Journal
from gemcore.cli.run.output import Output, chosen_style
from gemcore.cli.run.paths import check_paths
from gemcore.cli.run.reporting import Reporter
from gemcore.cli.run.state import Run, fixed_options, load_state, save_state, sole_use
from gemcore.cli.run.workers import Workers
from gemcore.exports import Log, Progress, Step
from gemcore.fleet import Fleet
from gemcore.report import Section
from gemcore.tables import OtherLogError, TableError
from gemcore.tables.blocks import ChangedLog
from gemcore.tables.catalog import Catalog


class _Stopped(Exception):
    pass


def run_job[Options: RunOptions](kind: type[Job[Options]], options: Options) -> int:
    check_paths(options)
    with ExitStack() as resources:
        return _Runner(kind, options, resources).run()


class _Runner[Options: RunOptions]:
    def __init__(self, kind: type[Job[Options]], options: Options, resources: ExitStack) -> None:
        self._kind, self._options, self._resources = kind, options, resources
        self._journal = Journal(options.state) if options.state else None
        self._output: Output | None = None
        self._signal, self._said, self._unsaved = 0, set[str](), False
        self._reporter = Reporter(options.report, self._report, resources)
        self._answered = 0  # rows whose lines are out already, and are not written again
        if options.state:
            resources.enter_context(sole_use(options.state))
        if options.state and Path(options.state).exists():
            self._resume(options.state)
        else:
            self._log = self._open_log(None)
            job = kind(options, self._log.table)
            self._run = Run(fixed_options(kind, options), job, self._log.progress)
            self._begin(job, self._log.table)
            self._log.start(job.needs(), job.block_rows())
            self._open_output()
            if self._journal:
                self._journal.clear()
        self._saved_at = time.monotonic()

    @property
    def _job(self) -> Job[Options]:
        return self._run.job

    @property
    def _rows(self) -> int:
        return self._run.progress.ledger.rows

    def _open_log(self, progress: Progress | None) -> Log:
        options = self._options
        kept = bool(options.state)
        return Log(options.log(), progress, self._resources, kept=kept, sequel=options.new_log)

    def _begin(self, job: Job[Options], table: Catalog, fleet: Fleet | None = None) -> None:
        options = self._options
        self._run.job, fleet = job, Fleet(job.new_model(options)) if fleet is None else fleet
        job.start(options, table)
        self._models = Workers(fleet, options.scheduler, self._resources)

    def _resume(self, state: str) -> None:
        fleet, self._run = load_state(state, self._kind, self._options)
        job, name = self._job, self._options.name
        try:
            self._log = log = self._open_log(self._run.progress)
            self._begin(job, log.table, fleet)
            log.start(job.needs(), job.block_rows())
        except OtherLogError:
            raise CommandError(
                f"{name} is not the log that {state} has read: its first rows differ. "
                "If it holds the rows that come next, add --new-log"
            ) from None
        except TableError as error:
            if self._options.new_log or not isinstance(error.__context__, ChangedLog):
                raise
            raise CommandError(
                f"{error}, so it does not match {state}. To keep what was learned and go on "
                "with the new rows, add --new-log"
            ) from None
        rest = "those that follow them in" if log.export.is_same else "the new rows of"
        say(f"{state} has read {counted(self._rows, 'row')}; going on with {rest} {name}.")
        self._open_output()
        if log.holds_whole_short_log():
            self._read_anew_if_misjudged()
        if self._run.rewriting:
            self._look_again(ended=True)
        for piece in self._journal.pieces() if self._journal else ():
            if not (self._output and self._output.can_retract):
                self._answered = max(self._answered, piece.about["start"] + piece.rows)
            self._take(log.replay(piece))
        self._save_if_changed()
        if self._journal:
            self._journal.clear()

    def _open_output(self) -> None:
        run, path = self._run, self._options.output
        if not path:
            return
        goes_on = self._rows and not run.rewriting
        written = run.written if goes_on else None
        style = chosen_style(self._options, run.written)
        self._output = output = Output(path, run.job.header(), style, written, self._resources)
        if output.can_retract and goes_on:
            run.lines_stand |= output.is_new or run.written_rows < self._rows
            if output.is_new:
                say(f"{path} starts after row {self._rows:,}.")
                output.write(Lines())
                self._save()  # or a kill would leave a file that the state refuses
            elif run.written_rows < self._rows:
                gap = f"{run.written_rows + 1:,} to {self._rows:,}"
                say(f"{path} lacks rows {gap}, which were read by a run without it.")

    def run(self) -> int:
        with noting_signals(self._note_signal):
            try:
                self._follow()
            except _Stopped:
                pass
            except TableError:
                self._save_if_changed()
                raise
            self._save_if_changed()
            if failure := self._models.failure:
                kept = "The state is saved" if self._options.state else "No --state was given"
                raise CommandError(f"{failure}. Stopped after row {self._rows:,}. {kept}")
            if not self._signal:
                self._finish()
            if self._signal:
                kept = " The state is saved." if self._options.state and self._rows else ""
                say(f"Stopped after row {self._rows:,}.{kept}")
            if not self._job.rows:
                self._say_remarks()
                if self._signal:
                    return 128 + self._signal
                if self._output and (lines := self._job.answer_without_rows(self._options)):
                    self._output.write(lines)
                    return 0
                cause = "no row that --where keeps" if self._rows else "no rows of data"
                raise CommandError(f"{self._options.name} has {cause}")
            self._reporter.write()
            self._take_account()
            code = self._job.conclude(self._options, self._models.gather())
        return 128 + self._signal if self._signal else code

    def _follow(self) -> None:
        log = self._log
        log.table.while_waiting(self._attend)
        if log.table.live:
            self._run.lines_stand = True
            log.on_rows = self._journal.add if self._journal else None
        bar = sys.stderr.isatty() and not (self._output and self._output.is_terminal)
        first = log.table.live and not self._rows
        with progress(bar) as show:
            for step in log.steps():
                self._take(step)
                if first and self._rows:  # the journal needs a state to go on from
                    first = False
                    self._save_if_changed()
                show(self._rows, log.table.share_read)
                self._reporter.foresee(log.table.share_read)
                self._attend()
        self._look_again(ended=True)
        self._unsaved = True

    def _take(self, step: Step) -> None:
        if not self._look_again(ended=False):
            self._write(self._feed(step))

    def _feed(self, step: Step) -> Lines:
        if step.late:
            self._job.learn_late(self._models, step.late)
        lines = self._job.feed(self._models, step.rows) if step.rows else Lines()
        self._unsaved = True
        return lines

    def _may_rewrite(self) -> bool:
        run, output = self._run, self._output
        return bool(output and output.can_retract and not run.lines_stand)

    def _look_again(self, ended: bool) -> bool:
        """Judge the columns again by more rows. If they differ, a new job learns all the rows."""
        log, old = self._log, self._job
        table = log.second_look(ended)
        if table is None:
            return False
        job, rewrite = self._kind(self._options, table), self._may_rewrite() and log.keeps_all
        if not rewrite:
            job.keep_output_of(old, table)
        differs = self._run.rewriting or log.misjudged or job.plan(table) != old.plan(log.table)
        if differs:
            self._replace_job(job, table, rewrite)
            for step in log.start_over(table.columns, job.needs()):
                self._write(self._feed(step))
        log.settle()
        return differs

    def _read_anew_if_misjudged(self) -> None:
        """The first run was short, and the file has all its rows and more to judge by."""
        if not self._may_rewrite() and self._output:
            return
        fresh = self._open_log(None)
        job, run = self._kind(self._options, fresh.table), self._run
        if run.rewriting or job.plan(fresh.table) != self._job.plan(self._log.table):
            self._replace_job(job, fresh.table, rewrite=True)
            self._log, run.progress = fresh, fresh.progress
            fresh.start(job.needs(), job.block_rows())
        else:
            run.progress.judged = max(run.progress.judged, fresh.progress.judged)
            self._log.settle()

    def _replace_job(self, job: Job[Options], table: Catalog, rewrite: bool) -> None:
        run, old = self._run, self._job
        if rewrite and self._output:
            if old.rows and (path := self._options.state):
                # Should this run be killed, the next knows that the output is half rewritten.
                judged, run.progress.judged = run.progress.judged, 0
                self._write_state(path, replace(run, rewriting=True))
                run.progress.judged = judged
            self._output.start_over(job.header())
        else:
            self._answered = max(self._answered, old.last_row)
        run.rewriting = False
        self._begin(job, table)

    def _finish(self) -> None:
        """Take the end of the input: a last line with no line end, and batches that are not full.

        This comes after the last save, since the log may grow and complete them. With a state
        their lines go only to a file, from which the next run takes them back.
        """
        self._log.on_rows = None
        parts = [self._feed(self._log.last_step()), self._job.finish(self._models)]
        if self._options.state and any(parts) and self._output and not self._output.can_retract:
            say("The log ends in a part batch or an open line, whose output waits for more rows.")
            parts = [Lines()]
        for lines in parts if self._job.rows else ():
            self._write(lines)
        self._wait_for_output()

    def _attend(self) -> None:
        """Between two blocks, and while a pipe is silent."""
        if self._log.table.live:
            self._say_remarks()
        if self._signal or self._models.failure:
            raise _Stopped
        if self._unsaved and time.monotonic() - self._saved_at >= self._options.save_every:
            self._save_if_changed()
        self._reporter.refresh()

    def _say_remarks(self) -> None:
        """A pipe may never end, so what is odd about it is said when it first happens."""
        for remark in [*self._log.remarks(), *self._run.progress.account.oddities()]:
            if remark not in self._said:
                say(remark)
                self._said.add(remark)

    def _take_account(self) -> None:
        progress = self._run.progress
        self._job.account = progress.account
        self._job.dated = bool(progress.clock and progress.clock.dated and not progress.shift)
        self._job.remarks = [*self._log.remarks(), *self._log.repeats()]

    def _write(self, lines: Lines) -> None:
        if self._output and self._rows:
            lines = lines.after(self._answered) if self._answered else lines
            self._output.write(lines, behind=not self._log.table.live)

    def _wait_for_output(self) -> None:
        if self._output:
            self._output.wait()

    def _save_if_changed(self) -> None:
        self._wait_for_output()
        if self._unsaved and self._journal and self._run.progress.has_rows():
            self._save()
            self._journal.clear()
        if self._unsaved and self._log.table.live and self._job.rows:
            self._reporter.is_stale = True
        self._unsaved, self._saved_at = False, time.monotonic()

    def _save(self) -> None:
        run = self._run
        if self._output and self._output.can_retract:
            self._output.sync()
            run.written, run.written_rows = self._output.written, self._rows
        if path := self._options.state:
            self._write_state(path, run)

    def _write_state(self, path: str, run: Run) -> None:
        run.progress.bookmark, run.request = self._log.bookmark(), self._options.request()
        save_state(path, self._models.gather(), run, self._log.files)

    def _report(self) -> tuple[str, list[Section]]:
        self._take_account()
        title = f"{self._job.title()}: {Path(self._options.name).name}"
        return title, self._job.report(self._models.gather())

    def _note_signal(self, number: int) -> None:
        self._signal = number
        self._models.hurry()
