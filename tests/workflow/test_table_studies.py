"""Studies of tables and text, through whole `snakemake` calls."""

import lzma
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate
from sklearn.metrics import roc_auc_score

import moonshape
from moonshape import load_model, load_study
from moonshape.formats.predictions import Zoo
from projects import loans, models
from support import ROOT, real_data, snakemake

GUIDE = (ROOT / "docs/tables.md").read_text()


def test_the_guides_study_predicts_new_rows_and_its_export_takes_them_raw(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    loans(500).to_csv(tmp_path / "data/loans.csv", index=False)
    new = loans(40, seed=1)
    new.drop(columns=["repaid", "sex"]).to_csv(tmp_path / "data/applications.csv", index=False)
    config = yaml.safe_load(re.findall(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)[0])
    config["studies"]["loans"]["grid"] = {"steps": [8, 256]}
    model = "combined-frozen-cells-lr2.0-seed0-step256"
    snakemake(tmp_path, f"results/loans/models/{model}/model.safetensors", **config)

    monkeypatch.chdir(tmp_path)
    shutil.move(f"results/loans/models/{model}", "my-model")
    exec(re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)[0], scope := {})
    zoo = Zoo.load("results/loans/predictions.npz")
    scored = zoo.logits[zoo.model == model][0, zoo.label < 0]
    np.testing.assert_allclose(scope["model"].logits("data/applications.csv"), scored, atol=1e-3)
    assert scope["decisions"] == zoo.classes[scored.argmax(1)].tolist()
    assert (new.repaid == scope["decisions"]).mean() > 0.8
    assert zoo.inputs == {"income": "number", "job": "category", "purpose": "text"}


@pytest.mark.slow
def test_new_test_rows_train_nothing_and_an_encoder_is_one_more_backbone(tmp_path):
    table = loans(200).assign(split=np.repeat(["train", "test"], 100))
    study = {"table": "loans.csv", "columns": {"label": "repaid", "attribute": "sex"}}
    study |= {
        "encoder": "sentence-transformers/all-MiniLM-L6-v2",
        "grid": {"steps": 64, "architecture": "linear"},
    }
    model = "results/s/models/combined-frozen-lr2.0-seed0-step64"
    table[:180].to_csv(tmp_path / "loans.csv", index=False)
    snakemake(tmp_path, "results/s/predictions.npz", studies={"s": study})
    before = models(tmp_path)
    table.to_csv(tmp_path / "loans.csv", index=False)
    snakemake(tmp_path, f"{model}/model.safetensors", studies={"s": study})
    assert models(tmp_path) == before

    zoo = Zoo.load(tmp_path / "results/s/predictions.npz")
    assert len(set(zoo.settings["architecture"])) == 3
    shutil.rmtree(tmp_path / "resources")
    rows = table.loc[[int(name.removeprefix("row ")) - 2 for name in zoo.sample]]
    scored = zoo.logits[zoo.model == model.rpartition("/")[2]][0]
    np.testing.assert_allclose(load_model(tmp_path / model).logits(rows), scored, atol=2e-3)


def example(name, file, folder):
    (folder / "data").mkdir()
    (folder / "data" / file).write_bytes(lzma.decompress(real_data(f"{file}.xz").read_bytes()))
    snakemake(folder, "--configfile", ROOT / "studies" / name)
    return load_study(folder / "results" / file.removesuffix(".csv"))


@pytest.mark.slow
def test_adult_is_mended_without_sex_and_its_group_metrics_are_fairlearns(tmp_path):
    results = example("table.yaml", "adult.csv", tmp_path)
    zoo, summary = results.zoo, results.summary
    assert "sex" not in zoo.inputs and summary["finding"] == "gap"
    assert (zoo.predicted == zoo.label).mean(axis=1)[zoo.settings["algorithm"] == "erm"].max() >= 0.86
    assert summary["recommended"]["gain"]["low"] > 5
    assert "hours_per_week" in (results.folder / "diagnosis.html").read_text(encoding="utf-8")

    # With one model there is no choice, so its figures are those of all test rows.
    chosen = zoo.model == summary["recommended"]["model"]
    logits, predicted = zoo.logits[chosen], zoo.predicted[chosen][0]
    groups = moonshape.diagnose(logits, zoo.label, zoo.attribute).groups
    ours = groups[groups["class"].fillna("") == ""].drop_duplicates("group").set_index("group")
    metrics = {"false_positive_rate": false_positive_rate, "false_negative_rate": false_negative_rate}
    frame = {"y_true": zoo.label, "sensitive_features": zoo.attribute}
    theirs = MetricFrame(metrics=metrics, y_pred=predicted, **frame).by_group
    theirs["auc"] = MetricFrame(metrics=roc_auc_score, y_pred=np.diff(logits[0])[:, 0], **frame).by_group
    pd.testing.assert_frame_equal(
        ours.loc[theirs.index, theirs.columns], theirs, atol=1e-6, check_names=False
    )


@pytest.mark.slow
def test_the_revised_reviews_are_behind_and_the_remedy_narrows_the_gap(tmp_path):
    results = example("text.yaml", "reviews.csv", tmp_path)
    summary, table = results.summary, results.accuracy.set_index("model")
    remedy = table.loc[summary["recommended"]["model"]]
    assert summary["finding"] == "gap" and summary["gap"]["low"] > 3
    assert 100 * (remedy.majority_accuracy - remedy.minority_accuracy) < summary["gap"]["estimate"] / 2
