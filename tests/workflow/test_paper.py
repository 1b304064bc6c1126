"""The paper's overlay: its whole DAG, and a miniature of every study and figure."""

import re

import pytest
import timm
import yaml
from safetensors.torch import save_file

from miniatures import GENERATORS
from moonshape import load_study
from moonshape.config.load import load
from support import ROOT, snakemake

PAPER = ROOT / "studies" / "paper.yaml"


def job_counts(output):
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", output, re.MULTILINE)}


def test_the_dry_run_lists_every_run_without_data(tmp_path):
    jobs = job_counts(snakemake(tmp_path, "--dry-run", "--configfile", PAPER))
    runs = 12 * 125 + 4 * 20
    assert jobs["train"] == runs / 5
    assert jobs["total"] < 600
    assert (jobs["download"], jobs["weights"], jobs["simulate"]) == (5, 5, 12)


def test_one_study_can_be_selected(tmp_path):
    output = snakemake(tmp_path, "--dry-run", "--configfile", PAPER, "--config", "run=[pacs]")
    assert job_counts(output)["train"] == 25
    assert "results/figures/figure-02.png" in output
    assert "results/figures/figure-06.png" not in output


@pytest.mark.parametrize(
    "overlays", [["cifar4"], ["paper", "paper-cpu"], ["paper", "paper-heads"], ["simulation"]], ids=str
)
def test_the_other_overlays_give_a_dag(tmp_path, overlays):
    files = [ROOT / "studies" / f"{name}.yaml" for name in overlays]
    assert "index" in job_counts(snakemake(tmp_path, "--dry-run", "--configfile", *files))


def shrunk(counts, by):
    """A few images for each cell, in the paper's order of sizes."""
    if isinstance(counts, dict):
        return {key: shrunk(value, by) for key, value in counts.items()}
    return 4 + counts // by


def miniature(study, roots):
    if "dataset" not in study:
        return study | {"grid": {"lr": [1e-3, 1e-2], "batch_size": [64], "epochs": [1, 2], "seed": [0]}}
    by_cell = isinstance(next(iter(study["test"].values())), dict)
    small = {"root": str(roots[study["dataset"]]), "image_size": 16, "runs_per_job": 8}
    small |= {"train": shrunk(study["train"], 240), "test": shrunk(study["test"], 250 if by_cell else 40)}
    if "sweep" in study:
        small["sweep"] = [level | {"train": shrunk(level["train"], 240)} for level in study["sweep"]]
    grid = (
        {"draws": 2, "steps": [2, 4]}
        if "draws" in study["grid"]
        else {"lr": [0.01, 0.1], "batch_size": [4, 8], "epochs": [1, 2]}
    )
    grid |= {"architecture": ["test_resnet"]}
    return study | small | {"grid": study["grid"] | grid, "weights": {"test_resnet": "start.safetensors"}}


@pytest.mark.slow
def test_a_miniature_of_the_paper_draws_every_figure(tmp_path):
    paper = yaml.safe_load(PAPER.read_text())
    sizes = {"cifar10": 30, "waterbirds": 20, "metashift": 20, "pacs": 5, "officehome": 15}
    roots = {name: GENERATORS[name](tmp_path / "data" / name, size) for name, size in sizes.items()}
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "start.safetensors")
    studies = {name: miniature(study, roots) for name, study in paper["studies"].items()}
    snakemake(tmp_path, studies=studies, run=paper["run"], figures=paper["figures"])

    assert {int(name[7:9]) for name in paper["figures"] if name.startswith("figure")} == set(range(1, 15))
    for name in paper["figures"]:
        for suffix in ("png", "pdf"):
            assert (tmp_path / "results/figures" / f"{name}.{suffix}").stat().st_size > 5000
    for name, study in load(paper).studies.items():
        results = load_study(tmp_path / "results" / name)
        assert len(results.accuracy) == (
            16 if "algorithms" in name else 8 if hasattr(study, "dataset") else 4
        )
        assert (results.folder / "diagnosis.html").exists()
