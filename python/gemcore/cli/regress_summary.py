"""The summary of `regress`, in words and tables."""

from gemcore.cli.console import counted
from gemcore.cli.wording import percent, rounded
from gemcore.evaluate import RegressionScores
from gemcore.fleet import Fleet
from gemcore.report import Section

_MODELS = {"": "gemcore", "last_value_": "repeat the last value", "mean_": "mean so far"}


def summarize(
    streams: dict[str, RegressionScores], fleet: Fleet, by: str | None, delay: int, notes: list[str]
) -> Section:
    scores = RegressionScores.pooled(list(streams.values()))
    if not scores["rows"]:
        return Section(sentences=["No row has been scored yet."], notes=notes)
    late = f", with outcomes {delay:,} rows late" if delay else ""
    sentences = [
        f"Each row was predicted before its outcome was learned{late}: the mean error is "
        f"{rounded(scores['mae'])}.",
        f"Repeating the last value gives {rounded(scores['last_value_mae'])}.",
        f"The 90% intervals held {percent(scores['coverage'])} of the readings.",
        f"Raised {counted(sum(model.drift_count for model in fleet.values()), 'drift alarm')}.",
    ]
    tables = [[["", "MAE", "RMSE"]]]
    for model, label in _MODELS.items():
        tables[0].append([label, *(rounded(scores[model + name]) for name in ("mae", "rmse"))])
    if by:
        tables.append([[by, "rows", *_MODELS.values()]])
        for key, own in streams.items():
            errors = (rounded(own.summary()[f"{model}mae"]) for model in _MODELS)
            tables[1].append([key or "(empty)", f"{own.rows_seen:,}", *errors])
    return Section(sentences=sentences, tables=tables, notes=notes)
