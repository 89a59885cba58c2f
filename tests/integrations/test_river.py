import inspect

import pytest
from river import checks, compose, datasets, evaluate, metrics, preprocessing

import gemcore
from gemcore.integrations import river, sklearn
from gemcore.integrations.river import StreamClassifier, StreamRegressor


@pytest.mark.parametrize(
    ("kind", "check"),
    [(k, check) for k in (StreamClassifier, StreamRegressor) for check in checks.yield_checks(k())],
    ids=lambda each: each.__name__,
)
def test_rivers_checks(kind, check):
    check(kind(seed=0))


def test_pipeline_under_progressive_validation():
    model = compose.Discard("https") | preprocessing.StandardScaler() | StreamClassifier(seed=0)
    scores = metrics.Accuracy() + metrics.ROCAUC()
    accuracy, area = evaluate.progressive_val_score(datasets.Phishing(), model, scores).get()
    assert accuracy > 0.85
    assert area > 0.9


def test_same_answers_as_the_batch_interface():
    rows, labels = zip(*datasets.ImageSegments().take(600), strict=True)
    model, answers = StreamClassifier(seed=0), []
    for x, y in zip(rows, labels, strict=True):
        answers.append(model.predict_one(x))
        model.learn_one(x, y)
    batch = gemcore.StreamClassifier(seed=0).test_then_train(
        [dict(sorted(x.items(), key=lambda item: repr(item[0]))) for x in rows], labels
    )
    assert answers == [None, *batch[1:]]


@pytest.mark.parametrize("module", [river, sklearn])
def test_wrappers_offer_every_option_with_its_default(module):
    def defaults(cls):
        parameters = inspect.signature(cls).parameters.values()
        return {p.name.replace("random_state", "seed"): p.default for p in parameters}

    assert defaults(module.StreamClassifier) == defaults(gemcore.StreamClassifier)
    own = {"history": module is river}
    assert defaults(module.StreamRegressor) == defaults(gemcore.StreamRegressor) | own
