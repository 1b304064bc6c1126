"""What trains after a change. Each test starts from its own copy of one finished study."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from moonshape.config.load import merged
from moonshape.formats.predictions import Zoo
from projects import (
    STUDY,
    ZOO,
    edit_table,
    models,
    overwrite_unseen,
    times_trained,
    write_image,
    write_project,
)
from support import ROOT, snakemake

slow = pytest.mark.slow


def build(folder, *arguments, **changes):
    """Run the workflow, and return how many runs trained and how many models they stored."""
    before, trained = models(folder), times_trained(folder)
    build.output = snakemake(folder, ZOO, *arguments, studies={"own": merged(STUDY, changes)})
    after = models(folder)
    assert before.items() <= after.items(), "a finished model was changed or lost"
    return times_trained(folder) - trained, len(after) - len(before)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write_project(folder)
    assert build(folder) == (2, 4)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "a moved project")


@pytest.fixture
def without_torch(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{ROOT / 'workflow'}")


def test_a_second_call_does_nothing_wherever_the_project_lies(folder):
    assert build(folder, "--cores", "5", device="cpu", keep_gb=5) == (0, 0)
    assert "Nothing to be done" in build.output


def test_touching_every_file_trains_nothing(folder, without_torch):
    for file in sorted(folder.rglob("*"), reverse=True):
        os.utime(file)
    assert build(folder) == (0, 0)


@slow
def test_changed_code_rebuilds_but_trains_nothing_until_the_recipe_version_rises(
    folder, tmp_path, monkeypatch
):
    library = shutil.copytree(ROOT / "workflow", tmp_path / "workflow") / "moonshape"
    monkeypatch.setenv("PYTHONPATH", str(library.parent))
    for package, rebuilds in [("pages", False), ("data", True)]:
        drawn = (folder / "results/own/subset/images.npy").stat().st_ino
        with (library / package / "__init__.py").open("a") as file:
            file.write("# mended\n")
        assert build(folder) == (0, 0)
        assert ((folder / "results/own/subset/images.npy").stat().st_ino != drawn) == rebuilds
    task = library / "formats" / "task.py"
    task.write_text(re.sub(r"RECIPE_VERSION = \d+", "RECIPE_VERSION = 999", task.read_text()))
    assert build(folder) == (2, 4)


def test_a_smaller_grid_other_packs_or_another_majority_train_nothing(folder, without_torch):
    log = next(folder.glob("logs/own/train/*.log")).read_text()
    grid, majority = {"lr": [0.03], "epochs": [2]}, {"cat": "out", "dog": "in"}
    edit_table(folder, 0, attribute="out")
    assert build(folder, runs_per_job=1, bend_threshold=5, grid=grid, majority=majority) == (0, 0)
    zoo = Zoo.load(folder / ZOO)
    assert zoo.model.tolist() == ["test_resnet-scratch-lr0.03-bs4-seed0-ep2"]
    assert (zoo.subpopulation == "majority").sum() == 4
    timing = re.findall(r"lr0.03\S+ (stored step 12 after .*)", log)[0]
    assert timing in (folder / f"logs/own/train/{zoo.run[0]}.log").read_text()


def test_new_test_validation_and_target_rows_are_scored_and_train_nothing(folder):
    before = Zoo.load(folder / ZOO)
    for row, (label, split) in enumerate([("cat", "test"), ("dog", "val"), ("", ""), ("bird", "test")], 40):
        write_image(folder / f"images/{row}.png", row, side=64)
        edit_table(folder, row, path=f"images/{row}.png", label=label, attribute="in", split=split)
    write_image(folder / "new/copy.png", 30)
    write_image(folder / "new/other.png", 99)
    assert build(folder, target="new", majority={"bird": "in"}) == (0, 0)

    zoo = Zoo.load(folder / ZOO)
    logits = dict(zip(zoo.sample, zoo.logits.swapaxes(0, 1)[..., 1:], strict=True))
    assert np.array_equal([logits[sample] for sample in before.sample], before.logits.swapaxes(0, 1))
    assert np.array_equal(logits["copy.png"], logits["images/30.png"])
    assert sorted(zoo.sample[zoo.label < 0]) == ["copy.png", "images/42.png", "other.png"]
    assert zoo.validation.sample.tolist() == ["images/41.png"]
    assert (zoo.predicted != 0).all()  # no model has seen a bird

    write_image(folder / "new/later.png", 100)
    build(folder, "--dry-run", target="new", majority={"bird": "in"})
    assert re.findall(r"^(?:local)?rule (\w+):", build.output, re.MULTILINE) == ["target", "score", "gather"]
    assert "no run would train" in build.output


@slow
def test_a_target_brings_witnesses_that_are_not_among_the_models(tmp_path):
    import timm
    from safetensors.torch import save_file

    write_project(tmp_path)
    write_image(tmp_path / "new/0.png", 99)
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "start.safetensors")
    keys = {"grid": {"pretrained": True, "lr": 0.01}, "weights": {"test_resnet": "start.safetensors"}}
    assert build(tmp_path, **keys) == (1, 2)
    before = Zoo.load(tmp_path / ZOO)
    assert build(tmp_path, target="new", **keys)[0] == 0
    zoo = Zoo.load(tmp_path / ZOO)
    assert before.witnesses is None and zoo.witnesses.shape == (24, 17, 2)
    assert np.array_equal(zoo.logits[:, :-1], before.logits) and not zoo.unfinished
    assert zoo.settings.keys() == before.settings.keys() and list(zoo.caveats) == list(before.caveats)
    build(tmp_path, target="new", **keys)
    assert "Nothing to be done" in build.output


@slow
def test_past_the_budget_the_dry_run_says_what_trains_again(tmp_path):
    write_project(tmp_path)
    write_image(tmp_path / "new/0.png", 99)
    assert build(tmp_path, "--dry-run") == (0, 0)
    assert re.search(r"2 of 2 runs would train: .*\n.*roughly \d+ s to", build.output)
    assert build(tmp_path, keep_gb=0.001) == (2, 4)
    assert not list(tmp_path.rglob("weights.npz"))
    build(tmp_path, "--dry-run", keep_gb=0.001, target="new")
    assert re.search("2 of 2 runs would train again: .* past the budget `keep_gb`", build.output)
    assert build(tmp_path, keep_gb=0.001, target="new") == (2, 0)
    assert build(tmp_path, keep_gb=0.001, target="new", image_size=18) == (
        2,
        4,
    )  # not once more for the target
    build(tmp_path, keep_gb=0.001, target="new", image_size=18)
    assert "Nothing to be done" in build.output


@slow
def test_past_the_budget_new_settings_and_new_target_rows_take_one_call(tmp_path):
    write_project(tmp_path)
    write_image(tmp_path / "new/0.png", 99)
    assert build(tmp_path, keep_gb=0, target="new", augment="none") == (2, 4)
    write_image(tmp_path / "new/1.png", 98)
    assert build(tmp_path, keep_gb=0, target="new", augment="paper") == (2, 4)
    build(tmp_path, keep_gb=0, target="new", augment="paper")
    assert "Nothing to be done" in build.output


@slow
def test_one_more_learning_rate_trains_only_the_new_run(folder):
    build(folder, runs_per_job=1)
    assert build(folder, "--dry-run", runs_per_job=1, grid={"lr": [0.003, 0.01, 0.03]}) == (0, 0)
    (job,) = re.findall(r"rule train:.*?output: (.*?)\n", build.output, re.DOTALL)
    assert "lr0.003" in job
    assert "1 of 3 runs would train" in build.output
    assert build(folder, grid={"lr": [0.003, 0.01, 0.03]}) == (1, 2)


@slow
def test_one_more_architecture_and_seed_train_only_the_new_runs(folder):
    grid = {"architecture": ["test_resnet", "test_byobnet"], "seed": [0, 1], "lr": 0.01}
    assert build(folder, grid=grid) == (3, 6)


@slow
def test_one_more_duration_adds_a_model_to_each_run(folder):
    before = Zoo.load(folder / ZOO).logits
    assert build(folder, grid={"epochs": [1, 2, 3]}) == (2, 2)
    zoo = Zoo.load(folder / ZOO)
    assert np.array_equal(zoo.logits[zoo.settings["epochs"] < 3], before)


@pytest.mark.parametrize(
    "change", [{"image_size": 24}, pytest.param({"optimizer": "adam"}, marks=slow)], ids=str
)
def test_a_changed_setting_trains_and_changing_it_back_does_not(folder, change):
    before = Zoo.load(folder / ZOO).logits
    assert build(folder, **change) == (2, 4)
    assert not np.array_equal(Zoo.load(folder / ZOO).logits, before)
    assert build(folder) == (0, 0)
    assert np.array_equal(Zoo.load(folder / ZOO).logits, before)


@slow
@pytest.mark.parametrize("change", ["content", "label", "split"])
def test_changed_data_trains_again(folder, change):
    if change == "content":
        write_image(folder / "images/0.png", 999)
    else:
        edit_table(folder, 0, **{change: {"label": "dog", "split": "test"}[change]})
    assert build(folder) == (2, 4)


def test_deleted_results_come_back_from_the_store_and_sorted_tables_change_no_number(folder, without_torch):
    shutil.rmtree(folder / "results")
    shutil.rmtree(folder / ".snakemake")
    assert build(folder, "all") == (0, 0)
    files = [folder / "results/own" / name for name in ("summary.json", "accuracy.csv", "manifest.csv")]
    built = [file.read_bytes() for file in files]
    for file in files[1:]:
        overwrite_unseen(file, pd.read_csv(file)[::-1].to_csv(index=False).encode())
    assert build(folder, "all") == (0, 0)
    assert [file.read_bytes() for file in files] == built


def test_restored_results_of_other_settings_are_rebuilt(folder, without_torch):
    backup = shutil.copytree(folder / "results", folder / "backup")
    build(folder, grid={"lr": 0.03})
    shutil.rmtree(folder / "results")
    shutil.move(backup, folder / "results")
    build(folder, grid={"lr": 0.03})
    assert len(Zoo.load(folder / ZOO).model) == 2


@pytest.mark.parametrize(
    "name", ["subset/images.npy", "subset/samples.npz", "predictions.npz", "runs/*lr0.01*"]
)
def test_a_damaged_result_is_rebuilt_in_one_call(folder, without_torch, name):
    (file,) = folder.glob(f"results/own/{name}")
    whole = file.read_bytes()
    half = len(whole) // 2
    overwrite_unseen(file, whole[:half] + bytes(len(whole) - half) * file.name.endswith(".npy"))
    assert build(folder) == (0, 0)
    assert f"{file.name} was changed or damaged" in build.output
    assert file.read_bytes() == whole


@slow
def test_a_model_damaged_with_its_dump_is_trained_again_in_one_call(folder, finished):
    for file in [*folder.glob("results/own/runs/*.npz"), *folder.glob("store/runs/*/step-6/1/[rw]*.npz")]:
        overwrite_unseen(file, file.read_bytes()[:100])
    assert build(folder) == (2, 2)
    assert np.array_equal(*(Zoo.load(each / ZOO).logits for each in (folder, finished)))


def test_without_its_drive_a_study_fails_and_nothing_is_deleted(folder):
    def contents():
        return {
            file: file.read_bytes() for file in folder.glob("results/**/*.*") if "receipts" not in file.parts
        }

    before = contents()
    shutil.move(folder / "images", folder / "unmounted")
    output = snakemake(folder, ZOO, studies={"own": STUDY}, fails=True)
    assert "Is their drive mounted?" in output
    assert len(output.splitlines()) < 12
    assert contents() == before


def test_no_forecast_report_or_partial_result_shows_old_data_as_current(folder):
    edit_table(folder, 0, label="dog")
    build(folder, "--dry-run")
    assert "if its training rows differ, all of it trains" in build.output
    assert "is not current" in snakemake(
        folder, ZOO, "--report", "r.html", studies={"own": STUDY}, fails=True
    )
    assert "own has not started yet" in snakemake(folder, "partial", studies={"own": STUDY}, fails=True)


def test_prune_lists_first_and_spares_what_any_config_last_used(folder, without_torch):
    def prune(*words):
        return snakemake(folder, *words, studies={"own": STUDY}, fails=words == ("confirm_prune", "-k"))

    assert "First see what would go" in prune("confirm_prune", "-k")
    fewer = {"own": merged(STUDY, {"grid": {"lr": 0.01}})}
    snakemake(folder, ZOO, studies={"own": STUDY}, overlay="second.yaml")  # it has nothing to do
    snakemake(folder, ZOO, studies=fewer)
    assert "Everything in the store is in use" in prune("prune")

    snakemake(folder, ZOO, studies=fewer, overlay="second.yaml")
    edit_table(folder, 0, label="dog")  # not yet built, and so of no account
    assert re.search(
        r"store/runs/\w+ +\d+\.\d MB +\d+ s  architecture test_resnet.* head_lr 0.03", prune("prune")
    )
    assert len(models(folder)) == 4
    assert "Deleted 1 entries" in prune("confirm_prune")
    assert len(models(folder)) == 2


def test_prune_spares_what_came_into_use_again_after_it_was_listed(folder, without_torch):
    build(folder, grid={"lr": 0.01})
    assert "No study uses these 1 entries" in snakemake(folder, "prune")
    build(folder)
    assert "Deleted 0 entries" in snakemake(folder, "confirm_prune")
    assert len(models(folder)) == 4


def test_partial_results_count_runs_without_their_download_as_unfinished(folder):
    studies = {"own": merged(STUDY, {"grid": {"pretrained": [False, True]}})}
    snakemake(folder, "results/own/partial/predictions.npz", studies=studies)
    assert Zoo.load(folder / "results/own/partial/predictions.npz").unfinished == 4


def test_thousands_of_excluded_files_fit_a_job(folder):
    table = pd.read_csv(folder / "table.csv")
    broken = table.sample(4000, replace=True).assign(
        path=[f"images/a-long-name-of-a-broken-file-{n}.png" for n in range(4000)]
    )
    pd.concat([table, broken]).to_csv(folder / "table.csv", index=False)
    assert build(folder, exclude=broken.path.tolist()) == (0, 0)
