import json
import os
import shutil

import pandas as pd
import pytest

import miniatures
from moonshape.base.receipts import marks, objection, write_receipt
from moonshape.config.data_keys import ImageData
from moonshape.data.sources import read_samples
from support import snakemake

CELLS = {("in", "cat"): 6, ("out", "cat"): 3, ("in", "dog"): 3, ("out", "dog"): 6}


@pytest.mark.parametrize("source", ["pets", "pets.csv"])
def test_a_receipt_notices_each_change_to_a_source(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame(miniatures.own_images(tmp_path / "pets", CELLS))
    rows.assign(path="pets/" + rows.path).to_csv("pets.csv")
    file, order = tmp_path / "pets" / rows.path[0], {"settings": {}, "code": ""}
    content, times, read = file.read_bytes(), file.stat(), {}
    read_samples(ImageData(images=source), watch=lambda paths: read.update(marks(paths)))
    write_receipt("receipt.json", order, 0, read, {})

    (file.parent / ".DS_Store").touch()
    os.utime(file, (1, 1))
    assert objection("receipt.json", order) is None
    file.write_bytes(content[::-1])
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert objection("receipt.json", order).endswith(f"pets/{rows.path[0]} changed")
    file.unlink()
    assert objection("receipt.json", order)
    file.write_bytes(content)
    assert objection("receipt.json", order) is None
    (file.parent / "new.png").touch()
    assert bool(objection("receipt.json", order)) == (source == "pets")


def test_a_subset_reruns_with_its_files_and_not_with_its_place(tmp_path):
    project = tmp_path / "project"
    miniatures.own_images(project / "pets", CELLS)
    miniatures.waterbirds(project / "resources" / "datasets" / "waterbirds", 6)  # a copy put there by hand
    birds = {"dataset": "waterbirds", "subpopulations": "attribute"}
    studies = {"pets": {"images": "pets"}, "birds": birds, "pacs": {"dataset": "pacs"}}
    targets = ["results/pets/subset.json", "results/birds/subset.json"]

    def digest():
        return json.loads((project / targets[0]).read_text())["digest"]

    snakemake(project, *targets, studies=studies)
    before = digest()
    project = shutil.move(project, tmp_path / "moved")
    plan = snakemake(project, *targets, "results/pacs/subset.json", "--dry-run", studies=studies)
    assert "dataset=pacs" in plan and "study=pets" not in plan and "study=birds" not in plan
    shutil.copytree(project, emptied := tmp_path / "emptied", ignore=shutil.ignore_patterns("waterbirds"))
    assert "dataset=waterbirds" in snakemake(emptied, *targets, "--dry-run", studies=studies)
    (project / "pets" / "in" / "cat" / "0.png").touch()
    assert "Nothing to be done" in snakemake(project, *targets, studies=studies)
    miniatures.save(project / "pets" / "in" / "cat" / "0.png", miniatures.pixels("cat", "in", 99))
    snakemake(project, *targets, studies=studies)
    assert digest() != before
