"""The command line of the studies: each module here that has `tasks`, `run` and `report`."""

import argparse
import importlib
import pkgutil
from pathlib import Path
from types import ModuleType

from bench import papers
from bench.papers.runner import Settings, Task, read_results, result_path, run_tasks


def find_studies() -> dict[str, ModuleType]:
    modules = {
        module.name.replace("_", "-"): importlib.import_module(f"{papers.__name__}.{module.name}")
        for module in pkgutil.iter_modules(papers.__path__)
        if module.name != "__main__"
    }
    return {name: module for name, module in modules.items() if hasattr(module, "tasks")}


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def build_parser(studies: dict[str, ModuleType]) -> argparse.ArgumentParser:
    titles = [f"  {name:20}{study.__doc__.splitlines()[0]}" for name, study in studies.items()]
    parser = argparse.ArgumentParser(
        prog="python -m bench.papers",
        description=papers.__doc__,
        epilog="\n".join(["studies:", *titles]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("study", choices=studies, metavar="STUDY", help="one of those below")
    add("--quick", action="store_true", help="a small version, to see that it works")
    add("--data", type=Path, metavar="DIR", help="the folder of data files")
    add("--runs", type=count, metavar="N", help="seeds for each case")
    add("--only", nargs="+", default=[], metavar="KEY=VALUE", help="run just the matching tasks")
    add("--partial", action="store_true", help="report on the runs that are done, if not all are")
    add("--redo", action="store_true", help="discard the kept results of the tasks to be run")
    results = Path(__file__).parents[1] / "results"
    add("--results", type=Path, default=results, metavar="DIR", help="default: bench/results")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--workers", type=count, default=1, metavar="N", help="local processes")
    add("--scheduler", metavar="ADDRESS", help="a Dask cluster whose workers run in a checkout")
    return parser


def select(tasks: list[Task], conditions: list[str]) -> list[Task]:
    """The tasks that match, for each key that is named, one of the values given for it."""
    chosen = tasks
    for key in {condition.partition("=")[0] for condition in conditions}:
        chosen = [task for task in chosen if key in task and f"{key}={task[key]}" in conditions]
    if not chosen:
        values = {key: dict.fromkeys(str(task.get(key)) for task in tasks) for key in tasks[0]}
        lines = [f"  {key}: {', '.join(each)}" for key, each in values.items()]
        raise SystemExit("\n".join(["No task matches --only. The keys and values are:", *lines]))
    return chosen


def main() -> None:
    studies = find_studies()
    options = build_parser(studies).parse_args()
    study = studies[options.study]
    folder = options.results / (options.study + "-quick" * options.quick)
    data = options.data and options.data.resolve()
    settings = Settings(folder.resolve(), options.quick, data, options.runs)
    tasks = list(study.tasks(settings))
    chosen = select(tasks, options.only)
    if options.redo:
        for task in chosen:
            result_path(settings, task).unlink(missing_ok=True)
    run_tasks(study.run, settings, chosen, options.workers, options.scheduler)
    results = read_results(settings, tasks)
    if len(results) < len(tasks) and not options.partial:
        print(f"{len(results)} of {len(tasks)} runs are done; add --partial to report on those.")
        return
    study.report(settings, results)
    print(f"\nResults and plots are in {folder}")


if __name__ == "__main__":
    main()
