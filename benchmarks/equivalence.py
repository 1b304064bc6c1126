"""Do fast and plain training reach the same accuracies? Both train on real CIFAR4 V1, from several seeds.

python -m benchmarks.equivalence FOLDER   # CIFAR-10 as {train,test}/<class>/*.jpg
"""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from math import ceil
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import torch
import yaml
from scipy.stats import ttest_ind

from benchmarks.baseline import Recipe, fit
from moonshape.base.install import ROOT
from moonshape.planning.machine import usable_cores

SIDES = ["majority", "minority"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--seeds", type=int, default=5, help="how many, for each of the two")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cores", type=int, default=usable_cores())
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--architectures", nargs="+", help="by default, those of studies/cifar4.yaml")
    options = parser.parse_args()
    images = options.images.resolve()
    study = yaml.safe_load((ROOT / "studies" / "cifar4.yaml").read_text())["studies"]["cifar4-v1"]
    seeds = list(range(options.first_seed, options.first_seed + options.seeds))
    study["grid"] |= {"lr": 0.01, "batch_size": 64, "epochs": options.epochs, "seed": seeds}
    study["runs_per_job"] = ceil(options.seeds / options.cores)
    study["grid"]["architecture"] = options.architectures or study["grid"]["architecture"]

    with tempfile.TemporaryDirectory() as folder:
        overlay, results = Path(folder, "overlay.yaml"), Path(folder, "results", "fast")
        overlay.write_text(
            yaml.safe_dump({"run": "fast", "studies": {"fast": study | {"root": str(images)}}})
        )
        command = [
            sys.executable,
            "-m",
            "snakemake",
            "results/fast/accuracy.csv",
            "--cores",
            str(options.cores),
            "--quiet",
            "all",
        ]
        subprocess.run(
            [*command, "-s", ROOT / "Snakefile", "-d", folder, "--configfile", overlay], check=True
        )
        fast, manifest = pd.read_csv(results / "accuracy.csv"), pd.read_csv(results / "manifest.csv")

    manifest["index"] = pd.factorize(manifest["label"], sort=True)[0]
    train, test = (manifest[manifest["split"] == split] for split in ("train", "test"))
    samples = [
        [(str(images / path), index) for path, index in rows[["path", "index"]].values]
        for rows in (train, test)
    ]
    print("| Architecture | Subpopulation | Plain | moonshape | Difference, 95% interval | Welch's p |")
    print("|---|---|---|---|---|---|")
    for architecture, ours in fast.groupby("architecture"):
        first = Recipe(str(architecture), study["image_size"], 64, 0.01, options.epochs, pretrained=True)
        with ProcessPoolExecutor(options.cores, get_context("spawn"), torch.set_num_threads, (1,)) as pool:
            fits = [pool.submit(fit, replace(first, seed=seed), *samples) for seed in seeds]
            rights = [test["index"] == each.result()[0].argmax(1).numpy() for each in fits]
        plain = [right.groupby(test["subpopulation"]).mean() for right in rights]
        for side in SIDES:
            both = 100 * pd.DataFrame(plain)[side], 100 * ours[f"{side}_accuracy"]
            welch = ttest_ind(both[1], both[0], equal_var=False)
            low, high = welch.confidence_interval()
            cells = [f"{values.mean():.1f} ± {values.std():.1f}" for values in both]
            cells.append(f"{both[1].mean() - both[0].mean():+.2f} ({low:+.2f} to {high:+.2f})")
            print(f"| {architecture} | {side} | {' | '.join(cells)} | {welch.pvalue:.2f} |")


if __name__ == "__main__":
    main()
