"""GeM-EA's Table 1 under the published protocol, with ranks, online error and significance."""

from collections.abc import Iterator

import pandas as pd
from scipy import stats

from bench.papers import optimizing
from bench.papers.optimizing import INSTANCE, METHODS, means, ratio_to_paper
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task
from bench.papers.table_1 import PUBLISHED


def tasks(settings: Settings) -> Iterator[Task]:
    for task in optimizing.sddobench_tasks(settings, runs=10):
        yield from (task | {"method": method} for method in (*METHODS, "controls"))


def run(settings: Settings, function: str, drift: str, seed: int, method: str) -> Task:
    problem = optimizing.sddobench(settings, function, drift, seed)
    return optimizing.scores(problem, "published", method)


def report(settings: Settings, results: pd.DataFrame) -> None:
    runs = optimizing.by_name(results)
    ours, online = means(runs, INSTANCE, "offline"), means(runs, INSTANCE, "online")
    published = PUBLISHED.loc[ours.index]
    print_table(f"Offline error, mean of {runs.seed.nunique()} runs", published.join(ours))

    ratios = ours.div(published["GeM-EA"], axis=0)
    hard = ours.index.get_level_values("function") >= "F6"
    summary = {
        "paper ratio": ours.apply(ratio_to_paper),
        "on F6 to F8": ours[hard].apply(ratio_to_paper),
        "below the paper": (ratios < 1).sum(),
        "within 1.25×": (ratios <= 1.25).sum(),
        "rank among the baselines": ours.apply(lambda own: _ranks(published, own).iloc[-1]),
    }
    print_table("Against the paper's GeM-EA", pd.DataFrame(summary))
    ranks = published.rank(axis=1).mean().to_frame("average rank")
    print_table("The published methods among themselves", ranks)
    print_table("Online error, mean over the drifts", online.groupby("function").mean())
    verdicts = runs.groupby(INSTANCE).apply(_verdicts, include_groups=False)
    counts = verdicts.apply(pd.Series.value_counts).fillna(0).astype(int).T
    print_table("Instances on which each differs from our gem-ea", counts)


def _ranks(published: pd.DataFrame, own: pd.Series) -> pd.Series:
    """Average ranks, with `own` in the place of the paper's GeM-EA."""
    return published.assign(**{"GeM-EA": own}).rank(axis=1).mean()


def _verdicts(runs: pd.DataFrame) -> pd.Series:
    """Kruskal-Wallis, then Dunnett's test against gem-ea, both at 0.05."""
    samples = dict(list(runs.groupby("name").offline))
    control = samples.pop("gem-ea")
    differ = stats.kruskal(control, *samples.values()).pvalue < 0.05
    test = stats.dunnett(*samples.values(), control=control, rng=0)
    return pd.Series(
        {
            name: "similar" if not (differ and p < 0.05) else "better" if t < 0 else "worse"
            for name, t, p in zip(samples, test.statistic, test.pvalue, strict=True)
        }
    )
