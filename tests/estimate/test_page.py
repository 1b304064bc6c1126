import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from moonshape.estimate import report
from moonshape.pages.render import render
from moonshape.pages.study import _estimates


@pytest.fixture
def section(make_zoo, tmp_path, monkeypatch):
    """The words of the page's section, and estimates.csv, for a study of one or two subpopulations."""

    def make(groups, on_target):
        zoo, target = make_zoo((270, 30), (150, 150), models=6)
        if groups == 1:
            whole = {"train_subpopulation": np.array(["majority"]), "train_share": np.ones(1)}
            zoo = replace(zoo, subpopulation=np.full(600, "majority"), attribute=None, **whole)
        replace(zoo, label=np.where(target & on_target, -1, zoo.label)).save(tmp_path / "zoo.npz")
        (tmp_path / "figures").mkdir()
        monkeypatch.setattr(report, "save", lambda _, png: png.write_bytes(b""))  # the slowest part
        files = ["zoo.npz", "estimates.csv", "estimates.json", "figures/estimates.png"]
        report.write_estimates(*(tmp_path / name for name in files))
        summary = {"recommended": {"model": "model1"}, "n_target": 300, "metric": "accuracy"}
        summary |= {"names": {"minority": "women"}, "subpopulations": range(groups)}
        shipped = {"shipped": "model4", "shipped_role": "usual pick"}  # the recommended one lost
        page = render("estimates.html", summary=summary, estimates=_estimates(tmp_path), **shipped)
        table = pd.read_csv(tmp_path / "estimates.csv", index_col=["model", "method"])
        return " ".join(re.sub(r"<.*?>", " ", page).split()), table

    return make


@pytest.mark.parametrize("groups", [1, 2])
def test_one_estimate_leads_and_the_baselines_follow(section, groups):
    words, table = section(groups, on_target=True)
    parts = [
        "usual pick has an estimated accuracy of {:.1%} ({:.1%} to {:.1%})".format(
            *table.loc["model4", "moonshape"]
        ),
        *["women"] * (groups == 2),
        "The estimate assumes",
        f"ATC {table.loc[('model4', 'ATC'), 'estimate']:.1%}",
        "Each model's estimates",
    ]
    assert sorted(parts, key=words.index) == parts
    assert ("Estimated share" in words) == (groups == 2)


def test_a_check_of_one_subpopulation_names_no_minority(section):
    words, table = section(1, on_target=False)
    error = 100 * (table["estimate"] - table["truth"]).xs("DoC", level="method")
    assert f"Rows like the labelled ones DoC {error.abs().mean():.1f} ({error.mean():z.1f})" in words
    assert "minority" not in words and "n/a" not in words
