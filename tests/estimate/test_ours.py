from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from moonshape.estimate import components as features_module
from moonshape.estimate.check import trials
from moonshape.estimate.components import features
from moonshape.estimate.methods import OURS, estimate_all
from moonshape.estimate.mixture import Likelihood, fit_cells
from moonshape.estimate.ours import moonshape
from moonshape.imports.arrays import zoo_from_arrays
from support import real_data


def error(estimate, truth):
    return 100 * np.abs(estimate.value - truth).mean()


def errors(cases):
    """Each method's mean error, and ours without subpopulations."""
    rows = []
    for evidence, truth in cases:
        found = estimate_all(evidence).by_method | {"latent": moonshape(evidence.without_subpopulations())}
        rows.append({method: error(estimate, truth) for method, estimate in found.items()})
    mean = {method: np.mean([row[method] for row in rows]) for method in rows[0]}
    return mean.pop(OURS), mean.pop("latent"), min(mean.values())


@settings(max_examples=8)
@given(classes=st.integers(2, 4), known=st.booleans(), seed=st.integers(0, 1000))
def test_the_gradient_matches_finite_differences(make_case, classes, known, seed):
    evidence, _ = make_case((20, 6, 6), (5, 5, 5), classes, models=3, seed=seed)
    rng = np.random.default_rng(seed)
    subpopulation = np.where(known & (rng.random(32) < 0.8), evidence.subpopulation, -1)
    likelihood = Likelihood(features(evidence), evidence.label, subpopulation)
    at = 0.2 * rng.normal(size=len(likelihood.scale))
    numerical = approx_fprime(at, lambda parameters: likelihood.loss(parameters)[0], 1e-7)
    assert likelihood.loss(at)[1] == pytest.approx(numerical, abs=1e-3)


@pytest.mark.parametrize("target", [(900, 100), (500, 500), (100, 900), (200, 600, 200)])
def test_the_mixture_is_recovered(make_case, target):
    evidence, _ = make_case((1600, 200, 200)[: len(target)], target, classes=2 if len(target) == 2 else 4)
    cells = fit_cells(features(evidence), evidence.label, evidence.subpopulation)
    majority = evidence.subpopulation[0]
    assert cells.mixture[majority] == pytest.approx(target[0] / 1000, abs=0.05)
    assert cells.importance[evidence.subpopulation == majority].sum() == pytest.approx(
        target[0] / 1000, abs=0.05
    )


@pytest.mark.parametrize("classes", [2, 7])
def test_a_shortcut_fools_the_baselines_but_not_ours(make_case, classes):
    ours, latent, best = errors(make_case(classes=classes, seed=seed) for seed in range(3))
    assert ours < best / 2
    assert latent < best / 2


def test_many_classes_need_few_labels(make_case):
    evidence, truth = make_case((200, 40), (200, 200), classes=65)
    assert error(moonshape(evidence), truth) < 3 < 100 * np.abs(evidence.id_accuracy - truth).mean()


@pytest.mark.parametrize(
    ("name", "majority", "factor", "slack"),
    [("cifar4-v1", 0.9, 0.5, 0), ("cifar4-v2", 0.9, 1, 0.3), ("cifar4-weak", 0.6, 1, 0.3)],
)
def test_real_zoos_meet_the_goal(name, majority, factor, slack):
    with np.load(real_data(f"zoo/{name}.npz")) as arrays:
        shares = {"majority": majority, "minority": 1 - majority}
        zoo = zoo_from_arrays(arrays["logits"], arrays["label"], arrays["subpopulation"], train_shares=shares)
    ours, latent, best = errors((t.evidence, t.truth) for seed in range(3) for t in trials(zoo, seed))
    assert max(ours, latent) <= factor * best + slack


def test_intervals_cover_the_truth_and_are_not_vacuous(make_case):
    cases = [make_case(seed=seed) for seed in range(20)]
    found = [(moonshape(evidence), truth) for evidence, truth in cases]
    assert np.mean([np.abs(estimate.value - truth) <= estimate.margin for estimate, truth in found]) > 0.85
    assert np.mean([estimate.margin for estimate, _ in found]) < 0.05
    assert not any(estimate.notes for estimate, _ in found)


def test_copies_in_one_cluster_do_not_narrow_the_interval(make_case):
    evidence, _ = make_case()
    copies = np.repeat(np.arange(1000), 4)
    columns = np.concatenate([copies, np.arange(1000, 2000)])
    copied = replace(
        evidence,
        rows=evidence.rows[columns],
        predicted=evidence.predicted[:, columns],
        label=evidence.label[copies],
        subpopulation=evidence.subpopulation[copies],
        unit=copies,
    )
    plain, clustered = moonshape(evidence).margin.mean(), moonshape(copied).margin.mean()
    assert moonshape(replace(copied, unit=np.arange(4000))).margin.mean() < 0.8 * plain < clustered


def test_a_target_unlike_the_labelled_rows_gets_a_notice_and_a_wide_interval(make_case):
    estimate = moonshape(make_case(labelled=(1000, 0))[0])
    assert "outside what the labelled rows cover" in estimate.notes[0]
    assert estimate.margin.min() > 0.1


def test_a_models_scale_and_a_rows_offset_do_not_matter(make_case):
    evidence, _ = make_case(classes=3)
    rng = np.random.default_rng(0)
    logits = evidence.logits * 10 ** rng.uniform(-2, 20, (24, 1, 1))
    logits += logits[..., :1]
    assert moonshape(replace(evidence, logits=logits)).value == pytest.approx(
        moonshape(evidence).value, abs=1e-3
    )


def test_blocks_of_models_give_the_same_features(make_case, monkeypatch):
    evidence, _ = make_case()
    whole = features(evidence).of_class
    monkeypatch.setattr(features_module, "BLOCK_ENTRIES", 5 * 4000)
    np.testing.assert_allclose(features(evidence).of_class, whole, atol=1e-4)
