"""The default studies, as a newcomer runs them."""

import json
import subprocess

import pytest

from moonshape import load_study
from support import snakemake, snakemake_command

pytestmark = pytest.mark.slow

STUDIES = ["digits-spurious", "digits-control"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("default")
    packed = (
        "studies={" + ", ".join(f"{name}: {{runs_per_job: 10}}" for name in STUDIES) + "}"
    )  # the same runs
    output = snakemake(folder, "--config", packed)
    return folder, output, packed


def test_the_spurious_study_is_a_moon_and_the_control_a_line(built):
    folder, output, _ = built
    spurious, control = (load_study(folder / "results" / name).summary for name in STUDIES)
    assert min(spurious["n_models"], control["n_models"]) >= 100
    assert control["linear"]["r2"] - spurious["linear"]["r2"] >= 0.2
    assert f"with a linear R2 of {control['linear']['r2']:.2f}" in output
    assert str(folder / "results/digits-control/figures") in output


def test_the_quick_study_tells_the_whole_story(built):
    folder, output, _ = built
    summary = load_study(folder / "results/digits-quick").summary
    assert summary["finding"] == "gap"
    assert summary["cause"]["shortcut"]["low"] > 0
    assert summary["recommended"]["gain"]["low"] > 0
    assert summary["recommended"]["model"] in output


def test_a_second_call_does_nothing(built):
    assert "Nothing to be done" in snakemake(built[0], "--config", built[2])


def test_the_study_records_what_made_it(built):
    record = json.loads((built[0] / "results/digits-control/provenance.json").read_text())
    assert record["settings"]["optimizer"] == "sgd"  # a default, resolved
    assert {"moonshape", "torch", "snakemake"} <= record["versions"].keys()
    assert len(record["runs"]) == 20
    assert all(run["trained_with"]["10"]["precision"] for run in record["runs"].values())


def test_the_report_and_the_graphs(built):
    folder, _, packed = built
    snakemake(folder, "--report", "report.html", "--config", packed)
    assert all(name in (folder / "report.html").read_text() for name in ("moon.png", "diagnosis.html"))
    for graph in ("--dag", "--rulegraph"):
        dot = subprocess.run(
            snakemake_command(folder, graph), capture_output=True, text=True, check=True
        ).stdout
        assert dot.startswith("digraph")
        assert '"train' in dot
