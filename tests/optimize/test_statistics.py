"""The core's small statistics against plain NumPy, on every instruction-set level."""

import numpy as np
import pytest

from gemcore.regress.losses import is_familiar_loss
from gemcore.regress.models.ensemble import _beaten


@pytest.mark.parametrize("shape", [(3, 2), (17, 1), (203, 10), (40, 70)])
def test_column_summary(core, rng, shape):
    x = rng.normal(1e3, 2, shape)
    x[1:][rng.random(x[1:].shape) < 0.2] = np.nan
    expected = [f(x, axis=0) for f in (np.nanmin, np.nanmax, np.nanmean, np.nanstd)]
    expected += [(x == x).sum(axis=0), 1 / np.where(expected[3], expected[3], np.inf)]
    np.testing.assert_allclose(core.summarise_columns(x), expected)


def test_an_empty_and_a_constant_column(core):
    summary = core.summarise_columns(np.tile([np.nan, 0.1], (30, 1)))
    np.testing.assert_allclose(summary.T, [[np.nan, np.nan, 0, 0, 0, 0], [0.1, 0.1, 0.1, 0, 30, 0]])


def test_repeats(core, rng):
    x = rng.integers(-1, 3, (200, 3)) * rng.choice([-1.0, 1.0], (200, 3))  # with both zeros
    same = (x[:, None] == x).all(axis=2)
    first, repeat = core.find_repeats(core.row_keys(x))
    np.testing.assert_array_equal(first, same.argmax(axis=1))
    np.testing.assert_array_equal(repeat, np.tril(same, -1).sum(axis=1))


@pytest.mark.parametrize("count", [1, 2, 5, 300, 5000])
def test_size_quantile_in_any_order(core, rng, count):
    rising = np.arange(count, dtype=float)
    ties, pipe = rng.integers(3, size=count) * 1.0, np.minimum(rising, rising[::-1])
    for errors in rng.normal(size=count), rising, -rising[::-1], ties, pipe, np.ones(count):
        for share in (0.5, 0.9):
            rank = min(int(np.ceil(share * (count + 1))), count) - 1
            assert core.size_quantile(errors, share) == np.sort(np.abs(errors))[rank]


def test_error_rise(core, rng):
    errors = np.append(rng.normal(0, 1, 150), rng.normal(0, 2, 25)).round(1)
    count, ranks = len(errors), np.arange(1, len(errors) + 1)
    table = np.minimum(-np.log1p(-ranks / (count + 1)), 3)
    scores = np.empty(count)
    scores[np.abs(errors[::-1]).argsort(kind="stable")] = (table - table.mean()) / table.std()
    evidence = scores.cumsum()[:60] / np.sqrt(ranks * (count - ranks) / count)[:60]
    assert core.error_rise(errors, 60) == pytest.approx((evidence.max(), evidence.argmax() + 1))


def test_largest_size_ignores_missing_values(core):
    assert core.largest_size(np.array([1, np.nan, -7.5, -np.nan])) == 7.5
    assert core.largest_size(np.array([[np.nan, -np.inf]])) == np.inf
    assert core.largest_size(np.empty(0)) == 0


def test_losses_are_familiar_only_once_the_process_has_recovered_from_some(rng):
    x, y, new = rng.normal(size=(100, 2)), rng.normal(size=100), rng.normal(100, 1, 5)
    y[:5] = rng.normal(100, 1, 5)
    assert not is_familiar_loss(x[:5], new, x, y).any()
    assert is_familiar_loss(x[:5], new, x, y[::-1]).all()
    assert is_familiar_loss(x[:5], np.full(5, 100.0), x[5:], y[5:]).all()


def test_only_a_member_that_is_far_behind_on_a_full_record_rests(rng):
    errors = rng.normal(size=(3, 300)) * [[1], [1.05], [2]]
    assert _beaten(errors) == [2]
    assert _beaten(errors[:, :200]) == []


def test_root_losses(core, rng):
    mixes, errors = rng.random((21, 3)), rng.normal(size=(3, 75))
    expected = np.sqrt(np.abs(mixes @ errors)).sum(axis=1)
    np.testing.assert_allclose(core.root_losses(mixes, errors), expected)


@pytest.mark.parametrize("count", [8, 19, 60, 1000])
def test_outliers_and_the_gap_below_losses_are_those_of_the_sorted_readings(core, rng, count):
    for _ in range(30):
        y = rng.standard_t(1.5, count) + 300 * (rng.random(count) < rng.uniform(-0.3, 0.5))
        ordered, few = np.sort(y), 1 + count // 50
        low, high = ordered[few], ordered[-1 - few]
        is_kept = (y >= low - 3 * (high - low)) & (y <= high + 3 * (high - low))
        assert core.without_outliers(np.append(y, np.nan)).tolist() == [*is_kept, False]

        kept = np.sort(y[is_kept])
        upper = kept[int(0.6 * len(kept)) :]
        gaps = upper[:-1][np.diff(upper) > upper[:-1] - kept[0]]
        assert core.ordinary_range(np.append(np.nan, y)) == (
            kept[0] if kept[0] > ordered[0] else -np.inf,
            kept[-1] if kept[-1] < ordered[-1] else np.inf,
            gaps[0] if len(gaps) and len(kept) >= 20 else None,
        )


def test_rows_outside_the_known_ranges(core):
    known = np.array([[0, 5, np.nan], [10, 5, np.nan]])
    x = np.array([[-0.9, 5, 1], [11.1, 5, 1], [3, 4.9, 1], [np.nan, 5, 1]])
    assert core.outside_ranges(x, known, 0.1).tolist() == [False, True, True, False]
