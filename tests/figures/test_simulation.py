import numpy as np
import pytest
from sklearn.linear_model import SGDClassifier

from moonshape.base.errors import InputError
from moonshape.config.load import load
from moonshape.config.simulation_keys import Gaussians, Simulation
from moonshape.zoo.simulation import draw, logistic_regressions, simulate


def test_points_follow_the_papers_distribution():
    points = draw(Gaussians(d_core=3, d_spu=2), 18_000, 6_000, np.random.default_rng(0))
    for cell, (y, a, rows) in enumerate([(-1, -1, 9000), (1, 1, 9000), (-1, 1, 3000), (1, -1, 3000)]):
        features = points.features[points.cell == cell]
        assert len(features) == rows
        assert set(points.label[points.cell == cell]) == {int(y > 0)}
        assert features.mean(axis=0) == pytest.approx([y, y, y, a, a, 1], abs=0.2)
        assert features.var(axis=0) == pytest.approx([10, 10, 10, 1, 1, 0], rel=0.1)


def start_and_order(seed, rows, width):
    rng = np.random.default_rng(seed)
    return rng.uniform(-1, 1, width) / np.sqrt(width - 1), rng.permutation(rows)


def test_single_rows_train_as_scikit_learn_does():
    points = draw(Gaussians(d_core=6, d_spu=3), 90, 10, np.random.default_rng(0))
    lrs = [1e-3, 1e-2]
    (ours,) = logistic_regressions(points, lrs, 1, [np.random.default_rng(seed) for seed in (0, 1)], [1])
    for seed, lr in enumerate(lrs):
        start, order = start_and_order(seed, 100, 10)
        reference = SGDClassifier("log_loss", penalty=None, learning_rate="constant", eta0=lr, shuffle=False)
        reference.set_params(fit_intercept=False, max_iter=1, tol=None)
        reference.fit(points.features[order].astype(float), points.label[order], coef_init=start)
        assert ours[seed] == pytest.approx(reference.coef_[0], abs=1e-5)


def test_a_batch_steps_down_its_mean_loss_and_the_rest_is_dropped():
    points = draw(Gaussians(d_core=4, d_spu=2), 27, 3, np.random.default_rng(0))
    (ours,) = logistic_regressions(points, [0.1], 16, [np.random.default_rng(5)], [1])
    start, order = start_and_order(5, 30, 7)
    x, y = points.features[order[:16]], 2 * points.label[order[:16]] - 1

    def loss(weights):
        return np.logaddexp(0, -y * (x @ weights)).mean()

    gradient = np.array([loss(start + step) - loss(start - step) for step in 1e-6 * np.eye(7)]) / 2e-6
    assert ours[0] == pytest.approx(start - 0.1 * gradient, abs=1e-5)


def test_a_model_does_not_depend_on_the_rest_of_the_grid(zoo):
    grid = {
        "lr": [1e-3],
        "batch_size": [32],
        "epochs": [10],
        "seed": list(range(40)),
    }  # more than one pack of runs
    other = simulate(Simulation(simulation={"n": 400, "n_test": 200}, grid=grid))
    assert other.model[0] == "lr0.001-bs32-seed0-ep10"
    assert other.logits[0] == pytest.approx(zoo.logits[zoo.model == other.model[0]][0], abs=1e-4)
    assert len({logits.tobytes() for logits in other.logits}) == 40


def test_the_zoo_describes_its_cells_and_runs(zoo):
    assert zoo.logits.shape == (50, 400, 2)
    assert len(set(zoo.run)) == 25
    aligned = np.char.replace(zoo.classes[zoo.label], "y", "a") == zoo.attribute
    assert (aligned == (zoo.subpopulation == "majority")).all()
    assert zoo.train_share[zoo.train_subpopulation == "majority"].tolist() == [0.45, 0.45]


def test_long_training_reaches_both_subpopulations():
    zoo = simulate(Simulation(simulation={}, grid={"lr": 1e-2, "batch_size": 32, "epochs": 50, "seed": 0}))
    right = zoo.predicted[0] == zoo.label
    assert min(right[zoo.subpopulation == name].mean() for name in ("majority", "minority")) > 0.98


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"simulation": {"d_spur": 10}}, "Did you mean 'd_spu'"),
        ({"simulation": {"p_maj": 90}}, "simulation.p_maj"),
        ({"simulation": {"n": 100}}, "128 is more than the 100 points"),
        ({"simulation": {}, "grid": {"seed": list(range(51))}}, "5,100 models pass the limit"),
    ],
)
def test_bad_settings_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        load({"run": "s", "studies": {"s": keys}})
