"""A tiny study of the user's own images, for tests of whole `snakemake` calls."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

CELLS = [("cat", "in")] * 3 + [("dog", "out")] * 3 + [("cat", "out"), ("dog", "in")]
ZOO = "results/own/predictions.npz"
GRID = {
    "architecture": "test_resnet",
    "pretrained": False,
    "lr": [0.01, 0.03],
    "batch_size": 4,
    "epochs": [1, 2],
}
STUDY = {"images": "table.csv", "image_size": 16, "runs_per_job": 2, "grid": GRID}


def write_image(path, seed, side=20):
    Path(path).parent.mkdir(exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (side, side, 3), np.uint8)).save(path)


def write_project(folder):
    """table.csv, with 24 training and 16 test images in images/."""
    rows = [(*cell, split) for split in ("train", "train", "train", "test", "test") for cell in CELLS]
    table = pd.DataFrame(rows, columns=["label", "attribute", "split"])
    table.assign(path=[f"images/{index}.png" for index in table.index]).to_csv(
        folder / "table.csv", index=False
    )
    for index in table.index:
        write_image(folder / f"images/{index}.png", index)


def edit_table(folder, row, **cells):
    """Change a row's cells, or add a row."""
    table = pd.read_csv(folder / "table.csv")
    table.loc[row, list(cells)] = list(cells.values())
    table.to_csv(folder / "table.csv", index=False)


def models(folder):
    """Each stored model's and each group of heads' file, with its time."""
    files = [*folder.glob("store/runs/*/step-*/*/model.npz"), *folder.glob("store/heads/*/heads.npz")]
    return {file.relative_to(folder): file.stat().st_mtime_ns for file in files}


def times_trained(folder):
    return sum(log.read_text().count("trains from") for log in folder.glob("store/runs/*/training.log"))


def overwrite_unseen(file, content):
    """Keep the file's modification time, as a restore or a failing disk would."""
    before = file.stat()
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def loans(count, seed=0):
    """Income, job and purpose each tell a little of the label. A tenth of the incomes are missing."""
    random = np.random.default_rng(seed)
    repaid = random.random(count) < 0.5
    words = np.array([f"word{number}" for number in range(60)])
    table = {
        "income": np.where(random.random(count) < 0.1, np.nan, random.normal(50 + 10 * repaid, 10).round(1)),
        "job": np.where(
            random.random(count) < 0.3 + 0.3 * repaid, "clerk", random.choice(["cook", "driver"], count)
        ),
        "purpose": [" ".join(random.choice(words[10 * good :][:50], 12)) + ', "really"' for good in repaid],
        "sex": random.choice(["f", "m"], count, p=[0.3, 0.7]),
        "repaid": np.where(repaid, "yes", "no"),
    }
    return pd.DataFrame(table)
