import json
import os
import shutil

import pandas as pd
import pytest

import miniatures
from moonshape.config.data_keys import ImageData
from moonshape.data.listing import source_stamp
from support import snakemake

CELLS = {("in", "cat"): 6, ("out", "cat"): 3, ("in", "dog"): 3, ("out", "dog"): 6}


@pytest.mark.parametrize("source", ["pets", "pets.csv"])
def test_the_stamp_notices_each_change_to_a_file(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame(miniatures.own_images(tmp_path / "pets", CELLS))
    rows.assign(path="pets/" + rows.path).to_csv("pets.csv")
    file = tmp_path / "pets" / rows.path[0]

    def stamp():
        return source_stamp.__wrapped__(ImageData(images=source).model_dump_json())

    def grow():
        file.write_bytes(b"other")
        os.utime(file, (1, 1))

    stamps = [stamp()]
    (file.parent / ".DS_Store").touch()
    assert stamp() == stamps[0]
    for change in (lambda: os.utime(file, (1, 1)), grow, file.unlink):
        change()
        stamps.append(stamp())
    assert len(set(stamps)) == 4
    (file.parent / "new.png").touch()
    assert (stamp() != stamps[-1]) == (source == "pets")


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
    (project / "pets" / "in" / "cat" / "0.png").touch()
    assert "study=pets" in snakemake(project, *targets, studies=studies)
    assert digest() == before
