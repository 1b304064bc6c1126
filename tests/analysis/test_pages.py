import re
import shutil
from dataclasses import replace
from html import escape, unescape

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from scipy import stats

from moonshape.analysis.results import load_study
from moonshape.base.files import write_json
from moonshape.base.sheets import write_csv
from moonshape.pages.study import write_page

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def study(built, awkward_zoo):
    return built(awkward_zoo, title="<b>Odd</b> & co")


def markup(path):
    return path.read_text(encoding="utf-8").partition('<script type="application/json"')[0]


def words(path):
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<.*?>", " ", markup(path), flags=re.DOTALL)).split())


def test_users_text_stays_text(study):
    for page in (study.folder / "diagnosis.html", study.folder.parent / "index.html"):
        assert "<b>" not in markup(page) and escape(study.title) in markup(page)
    assert "<b>|a/b" in words(study.folder / "diagnosis.html")
    assert set(study.accuracy["<b>net"]) == {"<b>", "</script>", "=1+1"}
    assert ",=1+1" not in (study.folder / "accuracy.csv").read_text()


def test_partial_results_and_diverged_models_are_marked(study):
    summary, page = study.summary, words(study.folder / "diagnosis.html")
    assert (summary["partial"], summary["n_unfinished"], summary["diverged"]) == (True, 7, ["<b>lost"])
    assert "Partial results. Still to train: 7 models." in page and "left out: 1 model <b>lost" in page
    index = words(study.folder.parent / "index.html")
    assert "curved partial" in index and "1 diverged" in index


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
    assert "sketch|=1+1" in page and "A constant guess of “<b>” scores 50.0%" in page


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
    assert "Each model's estimates From 9 rows." in page
    assert ("30% minority 50% minority atc 20.0 (-3.0) 20.0 (-3.0)" in page) == (mode == "check")


@pytest.mark.slow
def test_the_pages_work_offline_in_a_browser(study):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page(offline=True)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto((study.folder.parent / "index.html").as_uri())
        expect(page.locator("circle")).not_to_have_count(0)
        page.get_by_role("link", name=study.title).first.click()
        expect(page.locator("h2").first).to_have_text("Curved")

        legend = page.locator(".legendtext")
        expect(legend).to_contain_text(["<b>net", "</script>", "<b>", "=1+1", "always “<b>”"])
        page.select_option("#colour", label="epochs")
        expect(legend).to_contain_text(["epochs", "1", "5", "10", "25"])
        page.select_option("#colour", label="lr")
        expect(page.locator(".colorbar")).to_contain_text("0.01")

        page.select_option("#scale", "probit")
        drawn = page.evaluate("document.getElementById('scatter').data[0].y")
        assert drawn == pytest.approx(stats.norm.ppf(study.accuracy["minority_accuracy"]), abs=1e-4)

        index = study.accuracy["majority_accuracy"].argmin()
        model = study.accuracy.iloc[index]
        low, high = stats.binomtest(round(400 * model["majority_accuracy"]), 400).proportion_ci()
        page.locator(".scatterlayer .point").nth(index).hover(force=True)
        for line in (model["model"], f"({low:.1%} to {high:.1%})", f"epochs: {model['epochs']}"):
            expect(page.locator(".hovertext")).to_contain_text(line)
    assert errors == []
    assert [url.rpartition("/")[2] for url in requests] == ["index.html", "diagnosis.html"]
