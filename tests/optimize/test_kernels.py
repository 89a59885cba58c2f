"""The optimiser's kernels against plain NumPy, on every instruction-set level."""

import numpy as np
import pytest

from gemcore import StreamOptimizer
from gemcore.regress.models.mean_function import MeanFunction, WeightedMean


def squared_distances(a, b):
    return ((a[:, None] - b) ** 2).sum(axis=2)


def surface_oracle(s, x):
    u = np.clip(np.nan_to_num((x - s.shift) * s.scale), -6, 6)
    near = np.clip(u, -2, 2)
    z = s.offset + np.exp(-s.sharpness * squared_distances(u * s.metric, s.centres)) @ s.weights
    z += sum(term @ row for term, row in zip([u, u**2, near**3, near**4], s.powers, strict=True))
    z += np.einsum("ij,jk,ik->i", u, s.cross, u)
    z += (np.column_stack([np.ones(len(u)), (u**2).sum(axis=1), u]) @ s.bowls.T).min(axis=1)
    assert ((z > 0) & (z < 1)).all()
    low, high, bend, power = s.warp
    t = ((1 + np.expm1(bend * power) * z) ** (1 / power) - 1) / np.expm1(bend)
    return low + (high - low) * t


def network(core, x, y, centres, *, inner_rate=0, residual=False):
    fields, _ = core.fit_network(x, y, [], None, centres, 0.01, inner_rate, 0, residual, 1)
    return MeanFunction(**fields)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (33, 3), (100, 17)])
def test_gaussians_far_from_the_origin(core, rng, rows, columns):
    x, metric = rng.normal(5, 1e-6, (rows, columns)), np.full(columns, 2.0**20)
    centres, sharpness = metric * rng.normal(5, 1e-6, (7, columns)), 10.0 ** np.arange(-3, 4)
    parts = {"metric": metric, "centres": centres, "sharpness": sharpness}
    each = [
        MeanFunction.of(0 * metric, np.ones(columns), 0.0, weights=w, **parts) for w in np.eye(7)
    ]
    expected = np.exp(-sharpness * squared_distances(x * metric, centres))
    np.testing.assert_allclose(core.evaluate_functions(each, x, 1).T, expected, 1e-12, 1e-80)


def test_widths_come_from_the_nearest_centres(core, rng):
    own = network(core, rng.normal(size=(50, 4)), rng.normal(size=50), 12)
    nearest = np.sort(np.sqrt(squared_distances(own.centres, own.centres)), axis=1)[:, 1:4]
    np.testing.assert_allclose(own.sharpness, 1 / (2 * (3 * nearest.mean(axis=1)) ** 2))


def test_nearest_distances(core, rng):
    rows = rng.normal(size=(45, 3))
    ordered = np.sort(np.sqrt(squared_distances(rows, rows)), axis=1)
    np.testing.assert_allclose(core.nearest_distances(rows, rows, True), ordered[:, 1])
    assert not core.nearest_distances(rows, rows, False).any()


def test_kmeans_finds_planted_clusters(core, rng):
    labels = rng.integers(4, size=200)
    points = 50 * np.eye(4)[labels] + rng.normal(size=(200, 4))
    own = network(core, points, rng.normal(size=200), 4)
    centres = own.shift + own.centres / own.scale
    expected = [points[labels == k].mean(axis=0) for k in centres.argmax(axis=1)]
    assert sorted(centres.argmax(axis=1)) == [0, 1, 2, 3]
    np.testing.assert_allclose(centres, expected)


def test_the_inner_step_follows_the_gradient_in_the_centres(core, rng):
    x, y = core.standardised(rng.normal(size=(40, 3))), rng.normal(size=40)
    y = (y - y.mean()) / y.std()
    before, after = (network(core, x, y, 5, inner_rate=rate) for rate in (0, 1e-6))

    def loss(centres):
        gaussians = np.exp(-before.sharpness * squared_distances(x, centres))
        return ((before.offset + gaussians @ before.weights - y) ** 2).sum()

    nudges, centres = 1e-6 * np.eye(15).reshape(15, 5, 3), before.centres
    expected = [(loss(centres + nudge) - loss(centres - nudge)) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose((centres - after.centres).ravel() / 1e-6, expected, 1e-5, 1e-5)


@pytest.mark.parametrize("shape", [(2.0, 0.5), (-3.0, -1.0), (1.0, 1.0)])
def test_a_surface_with_every_part(core, rng, shape):
    def small(*size):
        return rng.normal(0, 0.002, size)

    surface = MeanFunction(
        *(rng.normal(size=3), rng.random(3), np.array([-7, 9, *shape]), 0.5, rng.random(3)),
        *(
            rng.normal(size=(9, 3)),
            rng.random(9),
            small(9),
            small(4, 3),
            np.tril(small(3, 3)),
            small(2, 5),
        ),
    )
    x = rng.normal(0, 2, (70, 3))
    x[0, 0], x[1, 1] = np.nan, 1e9
    expected = surface_oracle(surface, x)
    np.testing.assert_allclose(core.evaluate_functions([surface], x, 1)[0], expected)
    blend = WeightedMean([surface] * 3, np.array([0.2, 0, 0.3]), 1.0)
    np.testing.assert_allclose(core.evaluate_weighted_mean(blend, x[:1], 1), expected[:1] / 2)


@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize(
    ("shape", "centres"),
    [((80, 3), 8), ((300, 16), 1), ((129, 33), 33), ((200, 70), 70), ((20, 50), 4)],
)
def test_the_network_is_ridge_regression_plus_a_linear_residual(core, rng, shape, centres, is_tied):
    x = rng.normal(3, 2, shape)
    if is_tied:
        x[:, 2] = x[:, 0] - x[:, 1]
    y = np.sin(x).sum(axis=1)
    surface = network(core, x, y, centres, inner_rate=1e-4, residual=True)
    u = (x - x.mean(axis=0)) / x.std(axis=0)
    phi = np.exp(-surface.sharpness * squared_distances(u, surface.centres))
    phi = (phi - phi.mean(axis=0)) / phi.std(axis=0)
    fitted = phi @ np.linalg.solve(phi.T @ phi + 0.01 * np.eye(centres), phi.T @ y)
    design = np.column_stack([u, np.ones(len(u))])
    line = np.linalg.pinv(design, 1e-10) @ (y - fitted)
    found = core.evaluate_functions([surface], x, 1)[0]
    np.testing.assert_allclose(found, fitted + design @ line, atol=1e-7)
    if len(x) > x.shape[1]:  # tied columns share their weight
        np.testing.assert_allclose(surface.powers[0] * y.std(), line[:-1], atol=1e-7)


@pytest.mark.parametrize("rates", [(1e-4, 0), (0, 1e-4)], ids=["inner", "meta"])
def test_each_level_of_meta_learning_lowers_the_loss(core, rng, rates):
    x = rng.uniform(-2, 2, (400, 2))
    y = np.sin(2 * x[:, 0]) * x[:, 1]

    def loss(*rates):
        held_out = core.fit_network(x, y, [(x, y)], None, 10, 0.01, *rates, False, 0)[1]
        return held_out @ held_out

    assert loss(*rates) < loss(0, 0)


@pytest.mark.parametrize(("n", "asked"), [(20, 5), (32, 1), (75, 43)])
def test_the_kernel_model_is_a_gaussian_process(core, rng, n, asked):
    x, new = rng.normal(size=(n, 2)), rng.normal(size=(asked, 2))
    y, age = (
        (x + 0.3 * np.sin(2 * x)).sum(axis=1) + rng.normal(0, 0.1, n),
        np.arange(n, dtype=float),
    )
    source = age * 3 // n
    fit = core.fit_gaussian_process(
        x, y, y, age, source, 0.1 * source, np.ones(len(y)), None, 3, False, 1
    )
    surface, variances = MeanFunction(**fit["function"]), fit["variances"]
    assert surface.warp[3] == 1

    u = (np.vstack([x, new]) - x.mean(axis=0)) / x.std(axis=0)
    age, near = np.append(age, np.zeros(asked)), np.clip(u, -2, 2)
    gaussian = np.exp(-0.5 * squared_distances(u * surface.metric, u * surface.metric))
    powers = [u, (u**2 - 1).sum(axis=1)[:, None], u**2 - 1]
    powers.append(np.hstack([0.5 * near**3, 0.4 * (near**4 - 1.8)]))
    parts = [gaussian, *(p @ p.T / 2 for p in powers), (u @ u.T / 2) ** 2]
    drift = np.minimum.outer(age, age) / 100
    parts += [drift, drift * (0.7 * parts[1] + 0.3 * gaussian)]
    k = 10 + np.tensordot(variances[:8], parts, 1)
    lent = (
        0.1 * source * (source[:, None] == source) * (1 + 0.7 * parts[1] + 0.3 * gaussian)[:n, :n]
    )
    height = (y - y.min()) / np.ptp(y)
    logged = k[:n, :n] + lent + variances[8] * np.exp(-np.abs(age[:n, None] - age[:n]) / 10)
    logged += np.diag(variances[9] + variances[10] * height**2)
    mean = y.mean() + k[n:, :n] @ np.linalg.solve(logged, y - y.mean())
    variance = np.diag(k[n:, n:] - k[n:, :n] @ np.linalg.solve(logged, k[:n, n:]))
    variance = variance + variances[8] + variances[9]
    variance += variances[10] * np.clip((mean - y.min()) / np.ptp(y), 0, 1) ** 2

    np.testing.assert_allclose(core.evaluate_functions([surface], new, 1)[0], mean, atol=1e-5)
    spread = core.gaussian_process_std(surface, variances, fit["factor"], new, 1)
    np.testing.assert_allclose(spread, np.sqrt(variance), rtol=1e-4)


def test_tuning_finds_the_input_that_matters_and_the_noise(core, rng):
    x, zeros = rng.uniform(-2, 2, (150, 3)), np.zeros(150)
    y = np.sin(2.5 * x[:, 1]) + rng.normal(0, 0.1, 150)
    fit = core.fit_gaussian_process(
        x, y, y, np.arange(150.0), zeros, zeros, zeros + 1, None, 40, False, 1
    )
    metric = fit["function"]["metric"]
    assert metric[1] > 3 * max(metric[0], metric[2])
    assert fit["held_out"].std() == pytest.approx(0.1, rel=0.3)


def test_bowls_place_two_narrow_peaks_from_distant_rows(core, rng):
    x, tips = rng.uniform(-5, 5, (200, 5)), np.array([[3.0, 3, 3, -1, 0], [-3, -2, -3, 2, 1]])
    y = 7 + (-np.array([50, 60]) / (1 + 3 * squared_distances(x, tips))).min(axis=1)
    _, bottoms, _ = core.fit_bowls(x, y, np.ones(5), None, 20, 0)
    np.testing.assert_allclose(bottoms[np.argsort(-bottoms[:, 0])], tips, atol=1e-3)


def test_mismatched_shapes_are_refused(core):
    x = np.ones((5, 3))
    with pytest.raises(ValueError, match="same columns"):
        core.nearest_distances(x, np.ones((2, 4)), False)
    with pytest.raises(ValueError, match="one value for each"):
        core.fit_network(x, np.ones(4), [], None, 2, 0.01, 0, 0, True, 0)
    surface = MeanFunction(**core.fit_network(x, np.ones(5), [], None, 2, 0.01, 0, 0, True, 0)[0])
    with pytest.raises(ValueError, match="fewer columns"):
        core.evaluate_functions([surface], np.ones((5, 2)), 1)


def test_the_covariance_of_many_points_is_that_of_each_pair(rng):
    X, points = rng.uniform(-1, 1, (80, 3)), rng.uniform(-1, 1, (70, 3))
    optimizer = StreamOptimizer(seed=0)
    optimizer.tell(X, np.sin(3 * X).sum(axis=1) + rng.normal(0, 0.1, 80))
    covariance = optimizer._learned.process.objective.local.covariance
    for pair in [0, 69], [33, 7], [64, 65]:
        np.testing.assert_allclose(
            covariance(points)[np.ix_(pair, pair)], covariance(points[pair]), atol=1e-9
        )


@pytest.mark.parametrize("noise", [0.3, 1e-3], ids=["single precision", "double precision"])
def test_held_out_errors_are_those_of_the_exact_inverse(core, rng, noise):
    x, age = rng.normal(size=(150, 3)), np.arange(150.0)
    y = x.sum(axis=1) + rng.normal(0, noise, 150)
    fit = core.fit_gaussian_process(x, y, y, age, 0 * y, 0 * y, 1 + 0 * y, None, 12, False, 1)
    factor = np.tril(fit["factor"])
    inverse = np.linalg.inv(factor @ factor.T)
    expected = inverse @ (y - y.mean()) / inverse.diagonal()
    np.testing.assert_allclose(fit["held_out"], expected, atol=0.01 * noise)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-9])
def test_rounding_keeps_within_its_tolerance(core, rng, tolerance):
    x, parts = rng.normal(size=(70, 4)), {"metric": np.ones(4), "sharpness": np.full(50, 0.3)}
    parts |= {"centres": rng.normal(size=(50, 4)), "weights": rng.normal(size=50)}
    functions = [MeanFunction.of(np.zeros(4), np.ones(4), 0.0, **parts)]
    rough, exact = (core.evaluate_functions(functions, x, 1, own) for own in (tolerance, 0))
    assert np.abs(rough - exact).max() < tolerance
    assert (rough != exact).any() == (tolerance > 1e-6)
