"""The options of each command, and their help."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from gemcore import __version__
from gemcore.cli import values

_OVERVIEW = """\
examples:
  gemcore demo
  gemcore optimize plant.csv --minimize NOX --settings TIT,TAT,CDP
  gemcore classify pumps.csv --target fault
  gemcore regress column.csv --target butane --delay 24 --state column.gem
  gemcore predict column.gem today.csv

'gemcore COMMAND --help' gives a command's options.

exit codes: 0 done; 1 bad input or state; 2 bad command line; 3 nothing feasible;
  130 and 143 stopped by SIGINT and SIGTERM; 141 the output pipe was closed"""

_OPTIMIZE = """\
Follow a log of settings and outcomes, and after each batch of rows recommend the
settings that are best now. Writes CSV, one line per batch."""

_OPTIMIZE_EXAMPLES = """\
examples:
  gemcore optimize plant.csv --minimize NOX --settings TIT,TAT,CDP --context AT,AH
  gemcore optimize plant.csv --minimize NOX --settings TIT,TAT,CDP \\
      --limit 'CO<=3' --bounds TIT=1050:1100 --max-step TIT=5 --report plant.html
  tail -F -n +1 plant.csv | gemcore optimize - --maximize yield --settings speed \\
      --state plant.gem --output advice.csv"""

_CLASSIFY = """\
Predict each row's label before learning it, and score the predictions beside two
baselines. Rows whose label is empty are predicted and not learned."""

_CLASSIFY_EXAMPLES = """\
examples:
  gemcore classify pumps.csv --target fault --ignore operator --report pumps.html
  gemcore classify pumps.csv --target fault --by pump --output predictions.csv
  tail -F -n +1 pumps.csv | gemcore classify - --target fault --state pumps.gem -o -"""

_REGRESS = """\
Predict each row's number before learning it, and score the predictions beside
repeating the last value. Rows whose number is empty are predicted and not learned."""

_REGRESS_EXAMPLES = """\
examples:
  gemcore regress column.csv --target butane --delay 24 --report column.html
  gemcore regress samples.csv --target purity --id batch --output predictions.csv"""

_PREDICT = """\
Answer each row from a saved model, which does not change. A classifier or a regressor
predicts the row; an optimiser gives the best settings for the row's context."""

_PREDICT_EXAMPLES = """\
examples:
  gemcore predict pumps.gem today.csv -o predictions.csv
  gemcore predict plant.gem loads.csv --limit 'CO<=3'"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments") and ": -" not in message:
            message += " (join a list with commas and no spaces, and quote a name that has spaces)"
        self.exit(2, f"{self.prog}: {message}\nTry '{self.prog} --help'.\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="gemcore",
        description="Find the best settings, or predict labels and numbers, on streams that drift.",
        epilog=_OVERVIEW,
    )
    parser.add_argument("--version", action="version", version=f"gemcore {__version__}")
    add = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND").add_parser

    summary = "see it work on built-in streams; needs no files"
    demo = add("demo", help=summary, description=summary.capitalize() + ".")
    _add_seed(demo)
    _add_report(demo)

    optimize = add(
        "optimize",
        help="recommend the best settings from a process log",
        usage="%(prog)s FILE... (--minimize | --maximize) COLUMN --settings A,B,... [options]",
        description=_OPTIMIZE,
        epilog=_OPTIMIZE_EXAMPLES,
    )
    _add_optimize(optimize)
    _add_shared(optimize, "gem-ea", "write the CSV here and not to standard output")

    classify = add(
        "classify",
        help="predict a column of labels, and score the predictions",
        usage="%(prog)s FILE... --target COLUMN [options]",
        description=_CLASSIFY,
        epilog=_CLASSIFY_EXAMPLES,
    )
    _add_classify(classify)
    _add_shared(
        classify, "dgoa", "write predictions with probabilities as CSV; - is standard output"
    )

    regress = add(
        "regress",
        help="predict a column of numbers, and score the predictions",
        usage="%(prog)s FILE... --target COLUMN [options]",
        description=_REGRESS,
        epilog=_REGRESS_EXAMPLES,
    )
    _add_supervised(regress, "the numbers, or a formula like 'kwh/load'")
    _add_shared(regress, None, "write predictions with 90%% intervals as CSV; - is standard output")

    _add_predict(
        add(
            "predict",
            help="answer new rows from a saved model",
            usage="%(prog)s MODEL FILE... [options]",
            description=_PREDICT,
            epilog=_PREDICT_EXAMPLES,
        )
    )
    return parser


def with_signs(arguments: Sequence[str]) -> list[str]:
    """argparse would take the value in `--missing -999,Bad` for an option."""
    joined: list[str] = []
    for argument in arguments:
        signed = joined[-1:] in (["--missing"], ["--where"]) and re.match(r"-[0-9.]", argument)
        joined.append(f"{joined.pop()}={argument}" if signed else argument)
    return joined


def _add_optimize(parser: argparse.ArgumentParser) -> None:
    job = parser.add_argument_group("the job")
    goal = job.add_mutually_exclusive_group(required=True)
    goal.add_argument(
        "--minimize", metavar="COLUMN", help="the outcome to make small, or a formula"
    )
    goal.add_argument("--maximize", metavar="COLUMN", help="the outcome to make large")
    _add_names(job, "--settings", "the columns that you can set", required=True)
    _add_names(job, "--context", "columns that matter but cannot be set, such as the weather")
    _add_count(job, "--batch", 50, 1, "rows from one recommendation to the next", 100_000)
    for flag, text in (
        ("--dead-time", "rows until a setting acts"),
        ("--time-constant", "rows until it has 63%% of its effect"),
    ):
        text += " (default: estimated)"
        job.add_argument(
            flag,
            type=values.list_of(values.named_delay),
            action="extend",
            default=[],
            metavar="[A=]ROWS,...",
            help=text,
        )
    allowed = parser.add_argument_group("what may be recommended")
    _add_names(allowed, "--integer", "settings that take whole values")
    _add_names(allowed, "--categorical", "settings or context whose numbers are only codes")
    _add_names(allowed, "--log-scale", "settings whose ratios matter; they need a low end")
    _add_rules(allowed, *_rules())
    allowed.add_argument(
        "--explore",
        action="store_true",
        help="give the trial to run next, for when each answer is applied; it needs --bounds "
        "to go beyond the logged settings",
    )


def _rules() -> dict[str, tuple[Callable[[str], Any], str, str]]:
    return {
        "--bounds": (
            values.named_range,
            "A=LOW:HIGH,...",
            "ranges of settings (default: those of the rows)",
        ),
        "--limit": (
            values.named_range,
            "'A<=HIGH,B>=LOW'",
            "limits on other logged outcomes; or A=LOW:HIGH",
        ),
        "--max-step": (
            values.named_step,
            "A=STEP,...",
            "the largest move from the last row's settings",
        ),
        "--step": (
            values.named_step,
            "A=STEP,...",
            "settings that move in whole steps of this size",
        ),
        "--equal": (values.equality, "'A+2*B=TOTAL'", "weighted sums of settings that must hold"),
    }


def _add_rules(group: Any, *flags: str) -> None:
    for flag in flags:
        parse, metavar, text = _rules()[flag]
        kind = values.list_of(parse)
        group.add_argument(flag, type=kind, action="extend", default=[], metavar=metavar, help=text)


def _add_supervised(parser: argparse.ArgumentParser, target: str) -> Any:
    job = parser.add_argument_group("the job")
    job.add_argument("--target", required=True, metavar="COLUMN", help=target)
    _add_names(job, "--ignore", "columns to leave out, as time stamps and identifiers are")
    _add_names(job, "--features", "use these columns and no others")
    _add_names(job, "--categorical", "columns whose numbers are only codes")
    _add_count(job, "--delay", 0, 0, "how many rows late each target becomes known")
    text = "a later row with the same value here brings the target"
    job.add_argument("--id", metavar="COLUMN", help=text)
    job.add_argument("--json", action="store_true", help="print the scores as one JSON object")
    return job


def _add_classify(parser: argparse.ArgumentParser) -> None:
    job = _add_supervised(parser, "the labels, or a test like 'nox>80'")
    job.add_argument("--balanced", action="store_true", help="favour rare classes")
    job.add_argument("--history", action="store_true", help="also use each column's recent trend")
    _add_names(job, "--classes", "classes to give a probability column, besides the first rows'")


def _add_predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="saved from Python, or by --state")
    _add_files(parser, "write the CSV here and not to standard output")
    model = parser.add_argument_group("the model")
    _add_names(model, "--features", "the model's columns in order, if it has other names or none")
    model.add_argument("--by", metavar="COLUMN", help="each row's stream (default: the state's)")
    allowed = parser.add_argument_group(
        "for an optimiser; a state's --limit and --equal still hold"
    )
    _add_rules(allowed, "--limit", "--max-step", "--equal")
    _add_reading(parser)
    unused = dict.fromkeys(("report", "state", "scheduler"))
    parser.set_defaults(
        **unused, save_every=5.0, new_log=False, method="auto", seed=0, categorical=[]
    )


def _add_files(parser: argparse.ArgumentParser, output: str) -> Any:
    text = "CSV, a workbook, ARFF, Parquet or JSON Lines, or a folder of them; - is standard input"
    parser.add_argument("files", nargs="+", metavar="FILE", help=text)
    _add_log(parser.add_argument_group("the log"))
    results = parser.add_argument_group("results")
    results.add_argument("-o", "--output", metavar="FILE.csv", help=output)
    text = "of the output (default: csv, or jsonl for a file named so)"
    results.add_argument("--format", choices=("csv", "jsonl"), help=text)
    return results


def _add_shared(parser: argparse.ArgumentParser, paper: str | None, output: str) -> None:
    _add_report(_add_files(parser, output))

    add = parser.add_argument_group("leaving it running").add_argument
    text = "go on from this file if it exists, reading only new rows, and keep it up to date"
    add("--state", metavar="FILE.gem", help=text)
    text = "how often to save the state (default: 5)"
    add("--save-every", type=values.amount, default=5.0, metavar="SECONDS", help=text)
    text = "FILE may be the next export, or a mended one; rows read before are passed over"
    add("--new-log", action="store_true", help=text)
    add("--by", metavar="COLUMN", help="keep one model for each value, such as each machine")
    add("--scheduler", metavar="ADDRESS", help="run the models of --by on this Dask cluster")

    model = parser.add_argument_group("the model")
    parser.set_defaults(method="auto")
    if paper:
        text = f"{paper} is the published method (default: auto)"
        model.add_argument("--method", choices=("auto", paper), default="auto", help=text)
    _add_seed(model)
    _add_reading(parser)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    reading = parser.add_argument_group("if the file is misread")
    text = "for text that is not UTF-8, UTF-16 or cp1252"
    reading.add_argument("--encoding", type=values.encoding, metavar="NAME", help=text)
    text = "the decimal mark, '.' or ','"
    reading.add_argument("--decimal", choices=(".", ","), metavar="MARK", help=text)
    _add_count(reading, "--header-line", None, 0, "the line of the column names; 0 if none", 10_000)
    text = "how to read 03/04/2024, where no date tells"
    reading.add_argument("--dates", choices=("day-first", "month-first"), default="", help=text)


def _add_log(group: Any) -> None:
    text = "use only the rows that pass this test, like 'flow>0'"
    group.add_argument("--where", action="append", default=[], metavar="TEST", help=text)
    _add_names(group, "--missing", "more words and numbers that stand for no value")
    text = "the time of each row, by which a file is sorted (default: found)"
    _add_names(group, "--time", text, metavar="COLUMN")
    text = "the log has one tag and its value to a line, in these columns"
    _add_names(group, "--long", text, metavar="TAG,VALUE")
    group.add_argument("--sheet", metavar="NAME", help="of a workbook (default: found)")


def _add_seed(group: Any) -> None:
    _add_count(group, "--seed", 0, 0, "the same seed gives the same results", 2**63)


def _add_report(group: Any) -> None:
    group.add_argument("--report", metavar="FILE.html", help="write a page of charts")


def _add_names(
    group: Any, flag: str, text: str, required: bool = False, metavar: str = "A,B,..."
) -> None:
    options = {"action": "extend", "default": [], "metavar": metavar, "required": required}
    group.add_argument(flag, type=values.list_of(str), help=text, **options)


def _add_count(
    group: Any, flag: str, default: int | None, low: int, text: str, high: int = 10**9
) -> None:
    text += "" if default is None else f" (default: {default})"
    group.add_argument(flag, type=values.count(low, high), default=default, metavar="N", help=text)
