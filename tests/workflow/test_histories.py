"""Random histories of one folder. Each ends with the results of a fresh folder, and no finished run lost."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from moonshape.config.load import merged
from moonshape.formats.predictions import Zoo
from projects import STUDY, ZOO, edit_table, models, overwrite_unseen, write_image, write_project
from support import snakemake, snakemake_command

pytestmark = pytest.mark.slow

# More seeds: MOONSHAPE_TEST_HISTORIES=20 pytest -m slow tests/workflow/test_histories.py
SEEDS = range(int(os.environ.get("MOONSHAPE_TEST_HISTORIES", 3)))
SETTINGS = [
    {"grid": {"lr": [0.01]}},
    {"grid": {"lr": [0.01, 0.03]}},
    {"grid": {"epochs": [1, 3]}},
    {"grid": {"frozen": [False, True], "algorithm": ["erm", "reweight"], "lr": [0.03]}},
    {"grid": {"frozen": [False], "algorithm": ["erm"]}},
    {"runs_per_job": 3},
    {"majority": {"cat": "out", "dog": "in"}},
    {"target": "new"},
    {"target": None},
    {"metric": "balanced_accuracy"},
]


class History:
    """Each public method is a thing that happens to the folder."""

    def __init__(self, folder, seed):
        self.folder, self.random, self.study = folder, random.Random(seed), STUDY
        self.damaged = set()  # entries of the store that the history itself has hurt
        write_project(folder)
        write_image(folder / "new/0.png", 100)
        self._build()
        self.back_up()

    def change_a_setting(self):
        self.study = merged(self.study, self.random.choice(SETTINGS))

    def relabel(self):
        row = self.random.choice([0, 1, 24, 25])
        edit_table(self.folder, row, label=self.random.choice(["cat", "dog"]))

    def swap_an_image(self):
        file = self.folder / self.random.choice(["images/2.png", "images/30.png", "new/0.png"])
        write_image(self.folder / "swapped.png", self.random.randrange(200, 203))
        overwrite_unseen(file, (self.folder / "swapped.png").read_bytes())

    def sort_a_table(self):
        for file in self._some("results/own/*.csv", count=2):
            with suppress(ValueError):  # it is damaged
                table = pd.read_csv(file)
                overwrite_unseen(
                    file, table.sort_values(table.columns[1], kind="stable").to_csv(index=False).encode()
                )

    def back_up(self):
        self._copy("results", "backup")

    def restore(self):
        self._copy("backup", "results")

    def forget_snakemakes_records(self):
        shutil.rmtree(self.folder / ".snakemake", ignore_errors=True)

    def damage_results(self):
        for file in self._some("results/**/*.*", count=3):
            self._damage(file)

    def damage_the_store(self):
        for file in self._some("store/**/*.npz", count=2):
            self._damage(file)
            self.damaged.add(file.relative_to(self.folder).parts[:3])

    def kill(self):
        command = snakemake_command(self.folder, studies={"own": self.study})
        workflow = subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL)
        time.sleep(self.random.uniform(1, 10))
        with suppress(ProcessLookupError):
            os.killpg(workflow.pid, signal.SIGKILL)
        workflow.wait()

    def build(self):
        self._build()

    def prune(self):
        before, listing = models(self.folder), snakemake(self.folder, "prune")
        snakemake(self.folder, "confirm_prune")
        gone = {"/".join(file.parts[:3]) for file in before.keys() - models(self.folder).keys()}
        assert all(entry in listing for entry in gone)
        assert gone.isdisjoint(self.last_used)

    def _build(self):
        snakemake(self.folder, studies={"own": self.study})
        self.last_used = json.loads((self.folder / "results/own/training.json").read_text())["store"]

    def _some(self, *patterns, count=1):
        files = sorted(file for pattern in patterns for file in self.folder.glob(pattern) if file.is_file())
        return self.random.sample(files, min(count, len(files)))

    def _damage(self, file):
        content = file.read_bytes()
        half = content[: len(content) // 2]
        damaged = self.random.choice([half, half + bytes(len(content) - len(half)), None])
        file.unlink() if damaged is None else overwrite_unseen(file, damaged)

    def _copy(self, source, destination):
        shutil.rmtree(self.folder / destination, ignore_errors=True)
        shutil.copytree(self.folder / source, self.folder / destination)


EVENTS = [name for name in vars(History) if not name.startswith("_")]


def listing(folder):
    return {file.relative_to(folder) for file in folder.glob("results/**/*") if file.is_file()}


@pytest.mark.parametrize("seed", SEEDS)
def test_any_history_ends_with_the_results_of_a_fresh_folder(tmp_path, seed):
    (used := tmp_path / "used").mkdir()
    history = History(used, seed)
    events = [*EVENTS, "change_a_setting", "change_a_setting"]
    history.random.shuffle(events)
    for event in [*events, "build"]:
        before = models(used)
        getattr(history, event)()
        lost = {file.parts[:3] for file, _ in before.items() - models(used).items()} - history.damaged
        assert event == "prune" or not lost, f"{event} lost {lost}, in {events}"
    assert "Nothing to be done" in snakemake(used, studies={"own": history.study})

    left_out = shutil.ignore_patterns("results", "store", "logs", "backup", "outdated", ".snakemake")
    fresh = shutil.copytree(used, tmp_path / "fresh", ignore=left_out)
    snakemake(fresh, studies={"own": history.study})
    assert listing(used) == listing(fresh), events
    ours, expected = (Zoo.load(folder / ZOO).arrays() for folder in (used, fresh))
    np.testing.assert_allclose(ours.pop("logits"), expected.pop("logits"), atol=1e-4)
    np.testing.assert_equal(ours, expected)
    for name in ("summary.json", "accuracy.csv", "groups.csv", "manifest.csv", "figures/moon.png"):
        assert (used / "results/own" / name).read_bytes() == (fresh / "results/own" / name).read_bytes(), name
