import re
import shlex
import shutil
from dataclasses import replace
from html import escape, unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.known_answers import Setting, simulate_known
from moonshape.analysis.analyse import analyse_accuracies
from moonshape.analysis.comparison import compare
from moonshape.analysis.result_files import write_analysis
from moonshape.analysis.results import load_study
from moonshape.analysis.sentences import QUESTIONS, answers
from moonshape.base.files import write_json
from moonshape.base.sheets import write_csv
from moonshape.config.analysis_keys import Analysis
from moonshape.estimate.report import write_estimates
from moonshape.pages.index import write_index
from moonshape.pages.study import write_page


@pytest.fixture(scope="module")
def study(built, awkward_zoo):
    return built(awkward_zoo, title="<b>Odd</b> & co")


def markup(path):
    return path.read_text(encoding="utf-8").partition('<script type="application/json"')[0]


def words(path):
    return " ".join(
        unescape(re.sub(r"<(style|script)>.*?</\1>|<.*?>", " ", markup(path), flags=re.DOTALL)).split()
    )


def test_users_text_stays_text(study):
    for page in (study.folder / "diagnosis.html", study.folder.parent / "index.html"):
        assert "<b>" not in markup(page) and escape(study.title) in markup(page)
    assert "<b>/a/b" in words(study.folder / "diagnosis.html")
    assert set(study.accuracy["<b>net"]) == {"<b>", "</script>", "=1+1"}
    assert ",=1+1" not in (study.folder / "accuracy.csv").read_text()


def test_partial_results_and_diverged_models_are_marked(study):
    summary, page = study.summary, words(study.folder / "diagnosis.html")
    assert (summary["partial"], summary["n_unfinished"], summary["diverged"]) == (True, 7, ["<b>lost"])
    assert "Partial results. Still to train: 7 models." in page and "left out: 1 model <b>lost" in page
    index = words(study.folder.parent / "index.html")
    assert f"{summary['finding']} partial" in index and "1 diverged" in index


@pytest.mark.usefixtures("few_draws")
def test_three_subpopulations_and_a_rare_label_reach_the_page(built, awkward_zoo):
    row = np.arange(800)
    zoo = replace(
        awkward_zoo,
        label=np.where((awkward_zoo.label == 0) | (row % 10 == 1), awkward_zoo.label, -1),
        subpopulation=np.repeat(["photo", "photo", "cartoon", "sketch"], 200),
        majority="photo",
    )
    results = built(zoo)
    page = words(results.folder / "diagnosis.html")
    assert results.summary["subpopulations"] == {"photo": 240, "cartoon": 120, "sketch": 120}
    assert list(results.agreement) == ["photo", "cartoon", "sketch"]
    assert "The majority is photo." in page and "Scores are balanced accuracy" in page
    assert (
        re.search(r"sketch (tiny )?\d+ .*? <b> .*? =1\+1", page)
        and "A constant guess of “<b>” scores 50.0%" in page
    )


@pytest.mark.parametrize(
    ("mode", "extra", "shown"),
    [
        ("target", {}, "007 80.0% (75.0% to 85.0%) 90.0%"),
        ("check", {"truth": 0.7}, "007 70.0% 80.0% (75.0% to 85.0%) 90.0%"),
    ],
)
def test_estimates_are_shown_with_their_notes(study, tmp_path, mode, extra, shown):
    folder = shutil.copytree(study.folder, tmp_path / "odd")
    rows = {
        "method": ["atc", "moonshape"],
        "estimate": [0.9, 0.8],
        "low": [np.nan, 0.75],
        "high": [np.nan, 0.85],
    }
    write_csv(folder / "estimates.csv", pd.DataFrame({"model": "007", **rows, **extra}))
    errors = [
        {"method": "atc", "minority_share": share, "mae": 20, "bias": -3} for share in (0.3, 0.5) if extra
    ]
    record = {"mode": mode, "scope": "From 9 rows.", "notes": ["Far from <b>."], "errors": errors}
    write_json(folder / "estimates.json", record)
    (folder / "figures").mkdir()
    (folder / "figures/estimates.png").write_bytes(b"png")
    write_page(load_study(folder), tmp_path / "page.html")
    page = words(tmp_path / "page.html")
    assert shown in page and "Far from <b>." in page and "base64,cG5n" in markup(tmp_path / "page.html")
    assert "moonshape : learns from the labelled rows" in page
    assert "Each model's estimates From 9 rows." in page
    assert ("30% minority 50% minority atc 20.0 (-3.0) 20.0 (-3.0)" in page) == (mode == "check")


def test_the_page_opens_with_the_answers_in_the_colour_of_the_harm(study):
    page, html = words(study.folder / "diagnosis.html"), markup(study.folder / "diagnosis.html")
    places = [page.index(answers(study.summary)[0])]
    places += [page.index(question) for question in QUESTIONS[1:]] + [page.index("Every model")]
    assert places == sorted(places) and f'class="answers {study.summary["finding"]}"' in html
    command = shlex.split(unescape(re.search("<pre>(.*?)</pre>", html)[1]))
    assert command[-1] == f"results/zoo/models/{study.summary['recommended']['model']}/model.safetensors"
    for term in ("A probit axis", "ID , in-distribution", "The bend is how far"):
        assert term in page
    links = re.findall(r'href="([\w./]+)"', html)
    assert {"../index.html", "groups.csv"} <= set(links) and all((study.folder / to).exists() for to in links)


def test_a_settings_effect_names_the_setting(study):
    assert re.search(
        r"models with epochs = 25 score [\d.]+ points more than those with epochs = 1 ",
        words(study.folder / "diagnosis.html"),
    )


@pytest.mark.usefixtures("few_draws")
@pytest.mark.parametrize(
    ("frozen", "kind"), [(True, "heads on frozen features"), (False, "They are fine-tuned")]
)
def test_the_page_says_how_the_zoo_was_made(built, frozen, kind):
    zoo = simulate_known(Setting(gaps=(20, 8), models=5), seed=0)[0]
    settings = {"frozen": np.full(10, frozen), "sampler": np.repeat(["plain", "balanced"], 5)}
    caveats = np.array(["Trained under two <precisions>."])
    page = words(
        built(replace(zoo, settings=zoo.settings | settings, caveats=caveats)).folder / "diagnosis.html"
    )
    assert kind in page and "Trained under two <precisions>." in page
    assert "differ in the sampler as well as the loss" in page and "“balanced” for decorrelate" in page


@pytest.mark.usefixtures("few_draws")
def test_a_table_of_accuracies_has_its_names_and_each_pareto_point_once(tmp_path):
    table = pd.DataFrame({"majority_accuracy": 27 * [0.9, 0.8], "minority_accuracy": 27 * [0.5, 0.6]})
    names = Analysis(names={"majority": "ImageNet", "minority": "Sketch"})
    write_page(
        analyse_accuracies(table.assign(model=table.index.astype(str)), "t", names), tmp_path / "page.html"
    )
    page = words(tmp_path / "page.html")
    assert "“Sketch” is 40 points behind" in page and "54 models from 2 runs" in page
    assert "The Pareto front: 2 points" in page and "0 and 26 more 90.0% 50.0%" in page


@pytest.mark.usefixtures("few_draws")
def test_the_index_lists_every_built_study_and_pairs_those_on_the_same_rows(tmp_path):
    for name, gaps in {"first": (30,), "mended": (30, 10, 2)}.items():
        zoo = simulate_known(Setting(gaps=gaps, models=5), seed=0)[0]
        replace(zoo, sample=np.arange(800).astype(str)).save(tmp_path / name / "predictions.npz")
        write_analysis(tmp_path / name / "predictions.npz", name, Analysis())
    shutil.copytree(Path(__file__).parent / "stored-study-1", tmp_path / "old")
    shutil.copytree(tmp_path / "first", tmp_path / "cut", ignore=shutil.ignore_patterns("accuracy.*"))
    write_index([tmp_path / "first/summary.json"], tmp_path / "index.html")

    page, (first, mended) = (
        words(tmp_path / "index.html"),
        (load_study(tmp_path / n) for n in ("first", "mended")),
    )
    assert "Stored study" in page and "cut cannot be opened" in page and str(tmp_path) not in page
    pick, cause = mended.summary["id_pick"], mended.summary["cause"]
    assert f"gap {pick['majority']['estimate']:.1%} {pick['minority']['estimate']:.1%}" in page
    assert f"{cause['shortcut_share']:.0%} {mended.summary['linear']['r2']:.2f}" in page
    gain = compare(first, mended)["worst_group"]
    assert gain["low"] > 0 and "mended first {estimate:.1f} ({low:.1f} to {high:.1f})".format(**gain) in page

    shutil.rmtree(tmp_path / "old")
    write_index([tmp_path / "first/summary.json"], tmp_path / "index.html")
    assert "earlier release" in page and "earlier release" not in words(tmp_path / "index.html")


@pytest.mark.usefixtures("few_draws")
def test_the_last_answer_is_the_recommended_models_estimate(built):
    zoo = simulate_known(Setting(gaps=(20, 2), models=5), seed=0)[0]
    results = built(replace(zoo, label=np.where(np.arange(800) % 3, zoo.label, -1)))
    files = ["predictions.npz", "estimates.csv", "estimates.json", "figures/estimates.png"]
    write_estimates(*(results.folder / name for name in files))
    write_page(results, results.folder / "diagnosis.html")
    page, table = words(results.folder / "diagnosis.html"), pd.read_csv(results.folder / "estimates.csv")
    row = table.set_index(["model", "method"]).loc[results.summary["recommended"]["model"], "moonshape"]
    sentence = "On the 267 unlabelled rows, that model's accuracy is an estimated {:.0%} ({:.0%} to {:.0%})."
    assert sentence.format(*row) in page and "Estimated share of the unlabelled rows" in page
