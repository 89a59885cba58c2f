"""The streams of the comparison. Text columns are categorical for both learners."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from river import datasets
from river.datasets import synth
from sklearn.datasets import load_digits

from gemcore.problems.streams import DriftingClasses

Stream = tuple[pd.DataFrame, np.ndarray]
Pairs = Iterable[tuple[dict[Any, Any], Any]]

ROWS = 16_000  # of a generated stream
CONCEPT_ROWS = 4130


def labelled(table: pd.DataFrame, target: str, *ignored: str) -> Stream:
    return table.drop(columns=[target, *ignored]), table[target].to_numpy()


def cmapss(folder: Path) -> Stream:
    """Does the engine fail within 30 cycles? Its number and its age are left out."""
    table = pd.read_csv(folder / "cmapss_fd001.txt", sep=r"\s+", header=None)
    remaining = table.groupby(0)[1].transform("max") - table[1]
    return table.drop(columns=[0, 1]), (remaining <= 30).to_numpy()


def turbine(folder: Path) -> Stream:
    table = pd.read_csv(folder / "gas_turbine.csv")
    return in_bands(labelled(table.select_dtypes("number"), "NOX", "CO"), 5)


def in_bands(stream: Stream, bands: int) -> Stream:
    """A numeric target, cut into classes of equal size."""
    return stream[0], pd.qcut(stream[1], bands, labels=False)


def collected(pairs: Pairs, label: str | None = None) -> Stream:
    rows, labels = zip(*pairs, strict=True)
    return pd.DataFrame(rows), np.array([y[label] for y in labels] if label else labels)


def in_turn(*concepts: Pairs) -> Stream:
    """Abrupt drift: an equal share of the rows from each generator."""
    # The odd share keeps the changes off the edges of the classifier's windows.
    return collected(chain(*(islice(each, ROWS // len(concepts) + 137) for each in concepts)))


def blended(before: Pairs, after: Pairs, seed: int) -> Stream:
    return in_turn(synth.ConceptDriftStream(before, after, ROWS // 2, ROWS // 8, seed))


def with_text(stream: Stream, pattern: str) -> Stream:
    X, y = stream
    return X.astype(dict.fromkeys(X.filter(regex=pattern), str)), y


def clusters(features: int, classes: int, seed: int, **options: Any) -> Stream:
    X, y = DriftingClasses(features, classes, period=5300, seed=seed, **options).take(ROWS)
    return pd.DataFrame(X), y


def digits() -> Stream:
    return labelled(load_digits(as_frame=True).frame, "target")


def tuning_streams(folder: Path, seed: int) -> dict[str, Callable[[], Stream]]:
    """The streams on which the defaults were chosen."""
    return {
        "Electricity": lambda: labelled(
            pd.read_csv(folder / "electricity.csv"), "class", "date", "day"
        ),
        "Weather": lambda: labelled(pd.read_csv(folder / "weather.csv"), "target"),
        "C-MAPSS": lambda: cmapss(folder),
        "SKAB": lambda: labelled(pd.read_csv(folder / "skab.csv", sep=";"), "anomaly", "datetime"),
        "Card fraud": lambda: labelled(pd.read_csv(folder / "card_fraud.csv"), "Class", "Time"),
        "Bananas": lambda: collected(datasets.Bananas()),
        "Phishing": lambda: collected(datasets.Phishing()),
        "Image segments": lambda: collected(datasets.ImageSegments()),
        "Shuttle": lambda: collected(datasets.Shuttle()),
        "SEA": lambda: in_turn(*(synth.SEA(k, 0.1, seed + k) for k in range(4))),
        "Agrawal": lambda: in_turn(*(synth.Agrawal(k, seed + k) for k in range(4))),
        "Sine": lambda: in_turn(*(synth.Sine(k, seed + k) for k in range(4))),
        "STAGGER": lambda: in_turn(*(synth.STAGGER(k, seed + k) for k in range(3))),
        "Hyperplane": lambda: in_turn(synth.Hyperplane(seed, 10, 5, mag_change=0.001)),
        "RBF": lambda: in_turn(synth.RandomRBFDrift(seed, seed, 5, change_speed=0.0001)),
        "LED": lambda: in_turn(*(synth.LEDDrift(seed + k, 0.1, True, 3 * k) for k in range(2))),
        "Random tree, text": lambda: with_text(
            in_turn(*(synth.RandomTree(seed + k, seed) for k in range(2))), "cat"
        ),
        "Clusters, many classes": lambda: clusters(12, 30, seed),
        "Clusters, wide": lambda: clusters(200, 4, seed, drift="gradual"),
        "Clusters, sticky labels": lambda: clusters(3, 5, seed, persistence=0.97),
    }


def held_back_streams(folder: Path, seed: int) -> dict[str, Callable[[], Stream]]:
    """Streams that played no part in choosing the defaults."""
    return {
        "Turbine NOX bands": lambda: turbine(folder),
        "Yeast": lambda: collected(datasets.Yeast(), "Class1"),
        "Solar flare, text": lambda: collected(datasets.SolarFlare(), "c-class-flares"),
        "Digits": digits,
        "Waveform": lambda: in_turn(synth.Waveform(seed, has_noise=True)),
        "Mixed": lambda: in_turn(*(synth.Mixed(k % 2, seed + k) for k in range(4))),
        "Agrawal 6 to 8, text": lambda: with_text(
            blended(*(synth.Agrawal(k, seed + k, perturbation=0.05) for k in (5, 7)), seed),
            "elevel|car|zipcode",
        ),
        "Friedman bands": lambda: in_bands(
            in_turn(synth.FriedmanDrift("gra", (5200, 10_700), seed=seed)), 4
        ),
        "Mv bands, text": lambda: in_bands(in_turn(synth.Mv(seed)), 6),
        "Planes bands": lambda: in_bands(in_turn(synth.Planes2D(seed)), 3),
        "Random tree, 8 classes": lambda: in_turn(synth.RandomTree(seed, seed, 8, 15, 0)),
        "RBF, wide, 20 classes": lambda: collected(synth.RandomRBF(seed, seed, 20, 120).take(5000)),
        "Clusters, imbalanced": lambda: clusters(8, 3, seed, drift="incremental", imbalance=50),
        "Clusters, noisy": lambda: clusters(20, 3, seed, noise=0.4),
        "Clusters, sticky and noisy": lambda: clusters(6, 10, seed, persistence=0.995, noise=0.1),
    }


def steady_streams(folder: Path) -> dict[str, Callable[[], Stream]]:
    """Files in which old rows still matter."""
    names = "chessboard", "occupancy", "adult", "employee_access", "mammography"
    return {name: partial(labelled_file, folder / f"{name}.csv") for name in names}


def returning_streams(seed: int) -> dict[str, Callable[[], Stream]]:
    """One concept, another, and then the first again, for `CONCEPT_ROWS` each."""

    def returning(concept: Callable[[int], Pairs]) -> Stream:
        first = iter(concept(0))
        return collected(chain(*(islice(c, CONCEPT_ROWS) for c in (first, concept(1), first))))

    def blobs(features: int, classes: int, k: int) -> Pairs:
        X, y = DriftingClasses(features, classes, drift="none", seed=seed + 50 * k).take(ROWS)
        return zip(pd.DataFrame(X).to_dict("records"), y, strict=True)

    concepts: dict[str, Callable[[int], Pairs]] = {
        "Agrawal": lambda k: synth.Agrawal(k + 1, seed + k),
        "Sine": lambda k: synth.Sine(k, seed + k),
        "Mixed": lambda k: synth.Mixed(k, seed + k),
        "Random tree": lambda k: synth.RandomTree(seed + k, seed, n_cat_features=0),
        "RBF": lambda k: synth.RandomRBF(seed + k, seed, 5),
        "Ten clusters": partial(blobs, 20, 10),
        "Two clusters": partial(blobs, 8, 2),
    }
    return {f"{name}, returning": partial(returning, each) for name, each in concepts.items()}


def labelled_file(path: Path) -> Stream:
    return labelled(pd.read_csv(path), "label")


def load_stream(name: str, folder: Path, seed: int) -> Stream:
    generated = tuning_streams(folder, seed) | held_back_streams(folder, seed)
    return (generated | steady_streams(folder) | returning_streams(seed))[name]()
