"""`gemcore predict`."""

from argparse import Namespace

from gemcore.cli.console import MISUSED, CommandError
from gemcore.cli.options import PredictOptions
from gemcore.cli.predict.job import LabelJob, NumberJob, PredictJob
from gemcore.cli.predict.saved import Saved
from gemcore.cli.run.runner import run_job


def main(parsed: Namespace) -> int:
    parsed.saved = saved = Saved.at(parsed.model)
    parsed.by, parsed.output = parsed.by or saved.by, parsed.output or "-"
    if saved.is_fleet and not parsed.by:
        cause = "holds a model for each stream; name their column with --by"
        raise CommandError(f"{parsed.model} {cause}", MISUSED)
    if parsed.by and not saved.is_fleet:
        raise CommandError(f"{parsed.model} holds one model; drop --by", MISUSED)
    options = PredictOptions.of(parsed)
    return run_job(_kind_of_job(options), options)


def _kind_of_job(options: PredictOptions) -> type[PredictJob]:
    """A model is told by its methods, since importing the other two would delay the start."""
    if hasattr(options.saved.first, "recommend"):
        from gemcore.cli.predict.set_points import SetPointJob

        return SetPointJob
    if options.limit or options.equal or options.max_step:
        raise CommandError("--limit, --equal and --max-step are for an optimiser", MISUSED)
    return LabelJob if hasattr(options.saved.first, "predict_proba") else NumberJob
