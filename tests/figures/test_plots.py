import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from itertools import combinations
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text
from scipy.stats import norm

from miniatures import own_images
from moonshape.base.errors import InputError
from moonshape.config.data_keys import ImageData
from moonshape.config.figure_keys import Figure, Kind
from moonshape.data.build import build_subset
from moonshape.figures import plots
from moonshape.figures.figure_files import draw
from moonshape.figures.marks import MAX_GROUPS, groups
from moonshape.figures.pairs import spline
from moonshape.figures.sheet import Unsupported
from moonshape.figures.wording import shortened
from moonshape.notebook.diagnose import diagnose_zoo
from support import ROOT

ODD = np.array(["$x_", "_hidden", r"$\nope{$ <b>"])


def drawn(axes):
    """The points of each line and set of dots, without the diagonal."""
    return [line.get_xydata() for line in axes.lines[1:]]


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def legend(axes):
    return [text.get_text() for text in axes.get_legend().texts]


def accuracies(zoo, names=("majority", "minority")):
    right = zoo.logits.argmax(axis=2) == zoo.label
    return np.column_stack([right[:, zoo.subpopulation == name].mean(axis=1) for name in names])


def first_models(zoo, count):
    settings = {key: values[:count] for key, values in zoo.settings.items()}
    return replace(
        zoo, logits=zoo.logits[:count], model=zoo.model[:count], run=zoo.run[:count], settings=settings
    )


def allowed(study):
    figures = {}
    for kind in get_args(Kind):
        with suppress(Unsupported):
            figures[kind] = draw(Figure(kind=kind, studies=study.name), [study])
    return figures


@pytest.fixture(scope="module")
def odd(zoo):
    """Three subpopulations, unfinished, and with awkward text wherever a user gives any."""
    three = replace(
        zoo,
        subpopulation=ODD[np.arange(400) // 2 % 3],
        train_subpopulation=ODD[[0, 0, 1, 2]],
        majority=str(ODD[0]),
        classes=ODD[1:],
        attribute=ODD[(zoo.attribute == "a=+1") * 2],
        train_attribute=ODD[(zoo.train_attribute == "a=+1") * 2],
        model=np.char.add(ODD[2], zoo.model),
        settings={str(ODD[2]): ODD[np.arange(50) % 3], "epochs": zoo.settings["epochs"]},
        unfinished=7,
    )
    return diagnose_zoo(three, "odd", title=str(ODD[2]))


def test_the_moon_shows_each_model_and_the_fits(zoo, study):
    figure = plots.moon(study)
    models, straight, curve, *_, guess, _, _ = drawn(figure.axes[0])
    x, y = accuracies(zoo).T
    assert models == pytest.approx(accuracies(zoo))
    for degree, (along, height) in enumerate([straight.T, curve.T], 1):
        fit = np.polyfit(*norm.ppf(np.clip([x, y], 1 / 400, 399 / 400)), degree)
        assert height == pytest.approx(norm.cdf(np.polyval(fit, norm.ppf(along))))
    assert guess.tolist() == [[0.5, 0.5]]
    assert any(f"R² {np.corrcoef(x, y)[0, 1] ** 2:.3f}" in text for text in texts(figure))
    assert not any("PARTIAL" in text for text in texts(figure))


def test_a_turning_point_is_marked(study):
    axes = plots.moon(replace(study, summary=study.summary | {"turning_point": 0.7})).axes[0]
    assert drawn(axes)[legend(axes).index("turning point")][0, 0] == 0.7


def test_id_ood_and_probit_axes(zoo, study):
    both = accuracies(zoo)
    assert drawn(plots.id_ood(study).axes[0])[0] == pytest.approx(both @ [[0.9, 0.5], [0.1, 0.5]])
    axes = plots.probit(study).axes[0]
    assert drawn(axes)[0] == pytest.approx(norm.ppf(both.clip(1 / 400, 399 / 400)))
    assert [float(label.get_text()) for label in axes.get_xticklabels()] == pytest.approx(
        norm.cdf(axes.get_xticks())
    )


def test_agreement_draws_pairs_from_different_runs_only(zoo):
    few = first_models(zoo, 8)
    expected = [
        [
            (few.predicted[i] == few.predicted[j])[few.subpopulation == name].mean()
            for name in ("majority", "minority")
        ]
        for i, j in combinations(range(8), 2)
        if few.run[i] != few.run[j]
    ]
    pairs = drawn(plots.agreement(diagnose_zoo(few)).axes[0])[0]
    assert len(expected) == 24
    assert sorted(pairs.round(6).tolist()) == sorted(np.round(expected, 6).tolist())


def test_agreement_draws_500_of_many_pairs(study):
    assert len(drawn(plots.agreement(study).axes[0])[0]) == 500


def test_the_spline_finds_a_moon_under_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(0.4, 1, 500).round(2)
    along, curve = spline(x, 0.45 + 2 * (x - 0.65) ** 2 + rng.normal(0, 0.03, 500))
    assert curve == pytest.approx(0.45 + 2 * (along - 0.65) ** 2, abs=0.025)


def test_the_chord_joins_the_weakest_and_the_strongest_model(zoo, study):
    ranked = sorted(accuracies(zoo).tolist())
    assert drawn(plots.mixture(study).axes[0])[1] == pytest.approx(np.array([ranked[0], ranked[-1]]))


def test_grid_keys_colour_and_split_the_models(zoo, study):
    long = accuracies(zoo)[zoo.settings["epochs"] == 10]
    (axes,) = plots.settings(study, by=["epochs"]).axes
    assert legend(axes) == ["1", "10"]
    assert drawn(axes)[1] == pytest.approx(long)
    _, axes = plots.split(study).axes
    assert axes.get_title("left") == "epochs: 10"
    assert drawn(axes)[1] == pytest.approx(long)
    with pytest.raises(InputError, match="Did you mean 'epochs'"):
        plots.split(study, by=["epoch"])


def test_a_legend_is_dropped_only_where_another_says_the_same(study):
    epochs = study.accuracy["epochs"]
    twins = replace(study, accuracy=study.accuracy.assign(seed=epochs, lr=epochs))
    panels = plots.settings(twins, by=["epochs", "lr", "seed"]).axes  # seeds have no order, so other colours
    assert [axes.get_legend() is not None for axes in panels] == [True, False, True]


def test_counts_stand_in_their_cells(study):
    (axes,) = plots.samples(study).axes
    cells = {tuple(int(at) for at in text.get_position()): text.get_text() for text in axes.texts}
    assert cells == {(0, 0): "180 / 100", (1, 1): "180 / 100", (0, 1): "20 / 100", (1, 0): "20 / 100"}
    assert not axes.images


def test_assumed_training_shares_are_not_shown_as_counts(zoo, study, tmp_path):
    sizes = {"train": 3, "majority-val": 2, "minority-val": 2}
    own_images(tmp_path / "in", {(top, label): size for top, size in sizes.items() for label in "ab"})
    build_subset(ImageData(images=tmp_path / "in"), tmp_path)
    assumed = replace(zoo, train_label=None, train_attribute=None)
    prepared = replace(study, folder=tmp_path, get_zoo=lambda: assumed)
    (axes,) = plots.samples(prepared, images=[study.name]).axes
    assert [text.get_text() for text in axes.texts] == ["90.0% / 200", "10.0% / 200"]
    assert len(axes.images) == 2


def test_an_overlay_names_the_metrics_where_they_differ(study):
    other = replace(study, title="rare", summary=study.summary | {"metric": "balanced_accuracy"})
    (axes,) = plots.overlay(study, other).axes
    assert axes.get_xlabel() == "Majority score"
    assert legend(axes) == ["gaussians: accuracy", "rare: balanced accuracy"]


def test_three_subpopulations_in_3d_and_pairwise(odd):
    cube, *pairwise = plots.subpopulations(odd).axes
    each = accuracies(odd.zoo, list(odd.summary["subpopulations"]))
    assert np.transpose(cube.lines[1].get_data_3d()) == pytest.approx(each)
    for axes, pair in zip(pairwise, [[0, 1], [0, 2], [1, 2]], strict=True):
        assert drawn(axes)[0] == pytest.approx(each[:, pair])


def test_every_figure_keeps_users_text_and_says_partial(odd):
    figures = allowed(odd)
    assert set(figures) == set(get_args(Kind))
    for kind, figure in figures.items():
        figure.savefig(BytesIO(), format="png", dpi=20)  # as maths, the title would not parse
        assert any(ODD[2] in text for text in texts(figure)), kind
        assert "PARTIAL: 7 models are still to train" in texts(figure)
    assert legend(figures["settings"].axes[0]) == sorted(ODD)


@pytest.mark.parametrize("case", ["no model", "one model", "no minority", "perfect", "hard labels"])
def test_thin_zoos_still_get_their_moon(zoo, case):
    few = first_models(zoo, {"no model": 0, "one model": 1}.get(case, 6))
    changes = {
        "no minority": {"label": np.where(zoo.subpopulation == "minority", -1, zoo.label)},
        "perfect": {"logits": np.tile(np.eye(2)[zoo.label], (6, 1, 1))},
        "hard labels": {"logits": np.eye(2)[few.predicted], "hard": True},
    }
    figures = allowed(diagnose_zoo(replace(few, **changes.get(case, {}))))
    assert {"moon", "probit", "id-ood", "samples"} <= set(figures)
    assert figures["moon"]._repr_png_().startswith(b"\x89PNG")


def test_panels_of_several_studies_stay_apart_and_on_the_sheet(study, odd):
    figure = plots.sweep(study, odd, study, columns=2)
    boxes = [axes.get_tightbbox() for axes in figure.axes]
    assert len(boxes) == 6
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


@given(
    st.lists(st.none() | st.floats(1e-6, 1e3), max_size=40)
    | st.lists(st.none() | st.sampled_from("abcdefghijklmnop"), max_size=40)
    | st.lists(st.floats(1, 1.0001), min_size=11, max_size=40)
)
def test_each_model_is_in_one_group(values):
    masks = groups(pd.Series(values))
    assert len(masks) <= MAX_GROUPS
    assert (sum(masks.values(), np.zeros(len(values))) == 1).all()


@given(st.text(), st.integers(3, 40))
def test_shortened_text_fits(text, length):
    assert len(shortened(text, length)) == min(length, len(" ".join(text.split())))


def test_drawing_needs_neither_pyplot_nor_torch():
    code = "import sys, moonshape.figures.figure_files\n"
    code += "print({'matplotlib.pyplot', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_kind_has_a_caption_and_a_row_in_the_docs():
    assert {path.stem for path in ROOT.glob("workflow/report/figures/*.rst")} == set(get_args(Kind))
    assert all(f"| `{kind}` |" in (ROOT / "docs/figures.md").read_text() for kind in get_args(Kind))
