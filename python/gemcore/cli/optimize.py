"""`gemcore optimize`."""

from argparse import Namespace
from dataclasses import asdict
from typing import Any, ClassVar, Self

from gemcore.checkpoint import Fields, Tree
from gemcore.cli.console import INFEASIBLE, CommandError, say, summary_text
from gemcore.cli.job import ONLY, Job, as_feature, as_number
from gemcore.cli.options import OptimizeOptions
from gemcore.cli.plant.decision import Decision
from gemcore.cli.plant.report import fleet_report, plant_report
from gemcore.cli.plant.rules import (
    among,
    coefficients_of,
    column_ranges,
    delays_of,
    domain_of,
    spelled,
)
from gemcore.cli.plant.stream import GAIN_COLUMNS, Advice, Parts, Plant, advise, advise_late
from gemcore.cli.plant.summary import fleet_section, plant_summary, ranked, what_was_read
from gemcore.cli.run.cells import Lines
from gemcore.cli.run.runner import run_job
from gemcore.exports import ROW, TIME, Needs
from gemcore.fleet import Fleet, Models
from gemcore.optimize import StreamOptimizer
from gemcore.optimize.space import MAX_CATEGORIES
from gemcore.report import OptimizationHistory, Section
from gemcore.tables import Column, Rows
from gemcore.tables.catalog import Catalog
from gemcore.tables.spelling import fold

_LEAD_IN = 100  # rows; a late outcome may be the effect of settings that far back


def main(parsed: Namespace) -> int:
    parsed.output = parsed.output or "-"
    return run_job(OptimizeJob, OptimizeOptions.of(parsed))


class OptimizeJob(Job[OptimizeOptions]):
    command: ClassVar[str] = "optimize"

    parts: Parts
    maximize: bool
    batch: int
    plants: dict[str, Plant]
    writes_gain: bool  # an output file from gemcore 0.1 has no columns for it

    def state(self) -> Tree:
        plants = {key: plant.state() for key, plant in self.plants.items()}
        own = {"parts": asdict(self.parts), "maximize": self.maximize, "batch": self.batch}
        return super().state() | own | {"plants": plants, "writes_gain": self.writes_gain}

    @classmethod
    def resumed(cls, state: Fields) -> Self:
        job, plants = super().resumed(state), state.part("plants")
        job.parts, job.batch = state.part("parts").record(Parts), state.integer("batch", 1)
        for part in ("settings", "context", "limited"):
            state.part("parts").items(part, str)
        job.maximize = state.value("maximize", bool)
        job.writes_gain = bool(state.tree.get("writes_gain"))
        job.plants = {key: Plant.resumed(plants.part(key)) for key in plants.tree}
        return job

    def _choose_columns(self, options: OptimizeOptions, reader: Catalog) -> list[Column]:
        self.maximize, self.batch, self.plants = options.maximize is not None, options.batch, {}
        results = [options.outcome, *column_ranges(reader, options.limit)]
        outcome, *limited = (self._quantity(text, reader) for text in results)
        if outcome.holds_words:
            test = f"{outcome.name}=='yes'"
            raise CommandError(f'{outcome.name!r} holds no numbers; give a test such as "{test}"')
        outcome, limited = as_number(outcome), list(map(as_number, limited))
        settings = [reader.column(name) for name in options.settings]
        context = [reader.column(name) for name in options.context]
        codes = among(reader, "--categorical", options.categorical, settings + context)
        whole = among(reader, "--integer", options.integer, settings)
        ranges = column_ranges(reader, options.bounds)
        among(reader, "--bounds", ranges, settings)
        for column in settings + context:
            as_feature(column, column.name in codes).most_categories = MAX_CATEGORIES
            column.empty = False  # the optimiser must know each column's kind from the start
        steps = {reader.column(name).name: step for name, step in options.step}
        among(reader, "--step", steps, settings)
        logs = among(reader, "--log-scale", options.log_scale, settings)
        self._bounds = {
            c.name: domain_of(
                c, ranges.get(c.name), c.name in whole, steps.get(c.name), c.name in logs
            )
            for c in settings
        }
        self._delays: dict[str, Any] = {
            "dead_time": delays_of(reader, "--dead-time", options.dead_time, settings, context),
            "time_constant": delays_of(
                reader, "--time-constant", options.time_constant, settings, context
            ),
        }
        self.writes_gain = True
        self.parts = Parts(outcome.name, _names(settings), _names(context), _names(limited))
        return [outcome, *settings, *context, *limited]

    @staticmethod
    def fixed_options(options: OptimizeOptions) -> dict[str, Any]:
        bounds = [f"{name}={_end(low)}:{_end(high)}" for name, (low, high) in options.bounds]
        return {
            "--minimize": options.minimize,
            "--maximize": options.maximize,
            "--settings": options.settings,
            "--context": options.context,
            "--batch": options.batch,
            "--integer": sorted(options.integer, key=fold),
            "--categorical": sorted(options.categorical, key=fold),
            "--bounds": sorted(bounds, key=fold),
            "--log-scale": sorted(options.log_scale, key=fold),
            **{
                flag: sorted((f"{name}={value!r}".lstrip("=") for name, value in given), key=fold)
                for flag, given in (
                    ("--step", options.step),
                    ("--dead-time", options.dead_time),
                    ("--time-constant", options.time_constant),
                )
            },
            "--limit on": sorted({name for name, _ in options.limit}, key=fold),
        }

    def new_model(self, options: OptimizeOptions) -> StreamOptimizer:
        return StreamOptimizer(
            self._bounds,
            method=options.method,
            maximize=self.maximize,
            seed=options.seed,
            **self._delays,
        )

    def start(self, options: OptimizeOptions, reader: Catalog) -> None:
        self._decided: dict[str, Decision] = {}
        ours = {spelled(reader, name): name for name in self.parts.columns()}
        steps = {reader.column(name).name: step for name, step in options.max_step}
        among(reader, "--max-step", steps, [reader.column(name) for name in self.parts.settings])
        self._stated = {ours[spelled(reader, n)] for n, _ in [*options.bounds, *options.step]}
        self._request: dict[str, Any] = {
            "explore": options.explore,
            "limits": {
                ours[name]: ends for name, ends in column_ranges(reader, options.limit).items()
            },
            "max_step": {ours[name]: step for name, step in steps.items()} or None,
            "equalities": [
                (coefficients_of(terms, self.parts.settings), total)
                for terms, total in options.equal
            ],
        }

    def needs(self) -> Needs:
        parts, stamps = self.parts, self.stamps
        inputs = [*parts.settings, *parts.context]
        return Needs(
            inputs,
            parts.outcome,
            parts.limited,
            self.by,
            stamps,
            formulas=self.formulas,
            lead_in=_LEAD_IN,
        )

    def block_rows(self) -> int:
        return self.batch * (32 if self.by else 8)

    def header(self) -> list[str]:
        others = [f"predicted_{name}" for name in self.parts.limited]
        ours = [
            "predicted",
            "std",
            *others,
            "regime",
            "drift",
            "note",
            *GAIN_COLUMNS * self.writes_gain,
        ]
        return ["row", *self._labels(), *self.parts.settings, *ours]

    def feed(self, models: Models, rows: Rows) -> Lines:
        self._count_in(rows)
        groups, rows = self._groups(rows), self._own(rows)
        batches = {}
        for key, part in groups.items():
            plant = self.plants.setdefault(key, Plant(OptimizationHistory(self.parts.outcome)))
            batches[key] = plant.full_batches({n: rows[n][part] for n in rows}, self.batch)
        return self._answer(models, batches)

    def learn_late(self, models: Models, rows: Rows) -> None:
        arguments, self._decided = {}, {}
        for key, part in self._groups(rows).items():
            plant = self.plants.setdefault(key, Plant(OptimizationHistory(self.parts.outcome)))
            own = {name: cells[part] for name, cells in self._own(rows).items()}
            if late := plant.fill_in(own, self.parts):
                arguments[key] = late, self.parts, plant.last_row, self._request
        for key, advice in models.apply(advise_late, arguments, atomic=False).items():
            self.plants[key].record_late(arguments[key][0], advice, self.parts)

    def _own(self, rows: Rows) -> Rows:
        """A state keeps the rows that wait, and should hold no more of them than it must."""
        return {name: rows[name] for name in [ROW, TIME, *self.parts.columns(), *self._labels()]}

    def finish(self, models: Models) -> Lines:
        batches = {key: [plant.waiting] for key, plant in self.plants.items() if plant.waiting}
        return self._answer(models, batches)

    def answer_without_rows(self, options: OptimizeOptions) -> Lines:
        if not options.explore or self.by:
            return Lines()
        trial = self.new_model(options).recommend(**self._request)
        cells = {"row": 0, "hold_rows": trial.hold_rows, "note": "the first trial"} | trial.settings
        return Lines.of_rows([[cells.get(name) for name in self.header()]])

    def _answer(self, models: Models, batches: dict[str, list[Rows]]) -> Lines:
        arguments = {
            key: (own, self.parts, self._request)
            for key, own in batches.items()
            if own or key not in models
        }
        lines, self._decided = [], {}
        for key, answers in models.apply(advise, arguments, atomic=False).items():
            for batch, advice in zip(batches[key], answers, strict=True):
                self.plants[key].record(batch, advice, self.parts)
                lines.append(self._line(batch, advice, self.plants[key]))
        return Lines.of_rows(sorted(lines, key=lambda line: line[0]))

    def _line(self, batch: Rows, advice: Advice, plant: Plant) -> list[Any]:
        parts, update, advised = self.parts, advice.update, plant.advised
        return [
            *(batch[name][-1] for name in [ROW, *self._labels()]),
            *(advised.get(name) for name in [*parts.settings, parts.outcome]),
            plant.std if advised else None,
            *(advised.get(name) for name in parts.limited),
            update.regime,
            int(update.drifted),
            advice.why_not or ("an earlier regime is back" if update.recalled else ""),
            *(plant.gain.get(name) for name in GAIN_COLUMNS * self.writes_gain),
        ]

    def title(self) -> str:
        return f"{'Maximising' if self.maximize else 'Minimising'} {self.parts.outcome}"

    def _decisions(self, fleet: Fleet) -> dict[str, Decision]:
        """They are kept until more is learned, since the report and the summary both need them."""
        known = self.parts, self._request, self.dated, self._stated
        self._decided = self._decided or ranked(
            {key: Decision(plant, fleet[key], *known) for key, plant in self.plants.items()}
        )
        return self._decided

    def what_was_read(self, fleet: Fleet) -> list[str]:
        return what_was_read(list(self.plants.values()), self.parts.outcome, self.rows, self.by)

    def _results(self, fleet: Fleet) -> Section:
        decisions = self._decisions(fleet)
        return fleet_section(decisions, self.by) if self.by else plant_summary(decisions[ONLY])

    def _sections(self, fleet: Fleet) -> list[Section]:
        decisions = self._decisions(fleet)
        return fleet_report(decisions, self.by) if self.by else plant_report(decisions[ONLY])

    def _refused(self, fleet: Fleet) -> dict[str, int]:
        plants, outcome = self.plants.values(), self.parts.outcome
        stopped = sum(plant.stopped for plant in plants)
        others = sum(plant.skipped for plant in plants) - stopped - self.account.blank(outcome)
        return {
            "in which the plant stood still": stopped,
            f"whose {outcome} is a code or from a frozen meter": others,
        }

    def conclude(self, options: OptimizeOptions, fleet: Fleet) -> int:
        say(summary_text(self.summary(fleet)))
        plants = self.plants.values()
        has_none = all(plant.history.rows == plant.skipped > 0 for plant in plants)
        if has_none and not options.explore:  # the first trials may all fail
            raise CommandError(f"no row has a value of {self.parts.outcome!r}")
        return INFEASIBLE if any(plant.infeasible for plant in plants) else 0


def _names(columns: list[Column]) -> list[str]:
    return [column.name for column in columns]


def _end(end: float | None) -> str:
    return "" if end is None else repr(end)
