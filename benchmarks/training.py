"""Times whole moonshape calls beside the plain and the tuned loop, on a slice of the paper's CIFAR4 grid.

Images are generated and weights are random, so it needs no network. See docs/performance.md.
"""

import argparse
import json
import os
import re
import sys
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from math import ceil
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from PIL import Image

from benchmarks.timing import timed
from moonshape.base.install import ROOT
from moonshape.formats.task import Run

ARCHITECTURES = ["mobilenetv3_small_100", "mobilenetv3_large_100", "resnet18", "resnet50", "resnetv2_101"]
RATES = [1e-4, 5e-4, 1e-3, 5e-3, 1e-2]
BATCH_SIZES = [8, 16, 32, 64, 128]
EPOCHS = (1, 5, 10, 25)
TRAIN_IMAGES, TEST_IMAGES = 10_000, 4_000
BASELINE_EPOCHS = 7  # the first holds the warm-up. The others' mean stands for the rest: one alone is noisy
STEADY_STEPS = 80
GPU = torch.cuda.is_available()


@dataclass
class Timing:
    """Of one architecture and batch size, over the slice's learning rates."""

    fixed: float  # seconds that do not grow with the images: start-up, compiling, analysis
    scaling: float
    megabytes: float
    gpu_megabytes: float

    @property
    def seconds(self) -> float:
        return self.fixed + self.scaling


def write_images(folder: Path, train: int) -> dict[str, list[tuple[str, int]]]:
    """CIFAR-sized JPEG files, and a table of them."""
    random = np.random.default_rng(0)
    samples: dict[str, list[tuple[str, int]]] = {"train": [], "test": []}
    table = ["path,label,attribute,split"]
    for split, count in [("train", train), ("test", train * TEST_IMAGES // TRAIN_IMAGES)]:
        for index in range(count):
            path, label = folder / f"{split}-{index}.jpg", index % 2
            Image.fromarray(random.integers(0, 255, (8, 8, 3), np.uint8)).resize((32, 32)).save(path)
            samples[split].append((str(path), label))
            table.append(f"{path.name},{label},{(label + (index % 10 < 2)) % 2},{split}")
    (folder / "table.csv").write_text("\n".join(table))
    return samples


def time_baseline(folder: Path, samples: Any, recipe: dict[str, Any], rates: int) -> tuple[Timing, float]:
    """One short run, extrapolated to each duration and rate; and its gain from sharing durations."""
    # A GPU's many loader processes reach their pace only in a long epoch, so there the files repeat.
    repeats = ceil(STEADY_STEPS * recipe["batch_size"] / len(samples["train"])) if GPU else 1
    request = {split: files * repeats for split, files in samples.items()}
    request["recipe"] = recipe | {"lr": 1e-3, "epochs": BASELINE_EPOCHS}
    (folder / "request.json").write_text(json.dumps(request))
    call = timed([sys.executable, "-m", "benchmarks.baseline", folder / "request.json"], cwd=ROOT)
    parts = json.loads(call.output.splitlines()[-1])
    epoch, models = fmean(parts["epochs"][1:]), rates * len(EPOCHS)
    once = call.seconds - BASELINE_EPOCHS * epoch - parts["scoring"] - parts["setup"]  # imports and warm-up
    epoch, scoring = epoch / repeats, parts["scoring"] / repeats
    scaling = rates * sum(EPOCHS) * epoch + models * scoring
    timing = Timing(once + models * parts["setup"], scaling, call.megabytes, parts["gpu_mb"])
    shared = once + rates * (parts["setup"] + max(EPOCHS) * epoch) + models * scoring
    return timing, timing.seconds / shared


def through_snakemake(folder: Path, runs: list[Run], runs_per_job: int) -> Any:
    run = runs[0]
    grid = {
        "architecture": run.architecture,
        "pretrained": False,
        "batch_size": run.batch_size,
        "epochs": EPOCHS,
    }
    study = {"images": str(folder.parent / "table.csv"), "image_size": run.image_size, "augment": "paper"}
    study |= {"precision": "fp32" if run.force_fp32 else "auto"}
    study |= {"runs_per_job": runs_per_job, "grid": grid | {"lr": [run.head_lr for run in runs]}}
    (folder / "study.json").write_text(json.dumps({"run": "slice", "studies": {"slice": study}}))
    command = [sys.executable, "-m", "snakemake", "--cores", "all", "--snakefile", ROOT / "Snakefile"]
    return timed([*command, "--configfile", "study.json"], cwd=folder)


def time_moonshape(folder: Path, runs: list[Run], runs_per_job: int) -> Timing:
    """A whole call in a new folder. The logs tell for how much of it some run was training."""
    with TemporaryDirectory(dir=folder) as name:
        call = through_snakemake(Path(name), runs, runs_per_job)
        logs = [log.read_text() for log in Path(name).glob("**/train/*.log")]
    spans = []
    for log in logs:
        stored = _times("stored step", log)
        spans.append((max(at for at in _times("trains from", log) if at <= stored[0]), stored[-1]))
    training, end = 0.0, 0.0
    for start, stop in sorted(spans):
        training, end = training + max(0, stop - max(start, end)), max(end, stop)
    gpu_megabytes = max(map(float, re.findall(r"Peak GPU memory: (\d+)", "".join(logs))), default=0)
    return Timing(call.seconds - training, training, call.megabytes, gpu_megabytes)


def _times(words: str, log: str) -> list[float]:
    return [datetime.fromisoformat(at).timestamp() for at in re.findall(rf"^(\S+ \S+) .*{words}", log, re.M)]


def grid_minutes(timings: dict[int, Timing], options: argparse.Namespace) -> float:
    """An architecture's 100 models. Between measured batch sizes, time is taken as linear in the steps."""
    sizes = sorted(timings, reverse=True)
    scale = TRAIN_IMAGES / options.images * len(RATES) / options.rates
    seconds = [timings[size].fixed + scale * timings[size].scaling for size in sizes]
    return float(np.interp(1 / np.array(BATCH_SIZES), 1 / np.array(sizes), seconds).sum() / 60)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--architectures", nargs="+", default=ARCHITECTURES, help="timm names")
    add("--batch-sizes", nargs="+", type=int, default=[8, 128] if GPU else [16, 64], help="of the slice")
    add("--image-size", type=int, default=224 if GPU else 64, help="in pixels")
    add("--images", type=int, default=512 if GPU else 1280, help="training images of the slice, of 10,000")
    add(
        "--rates",
        type=int,
        choices=range(1, 6),
        default=5 if GPU else 2,
        help="learning rates of the slice, of 5",
    )
    add("--runs-per-job", nargs="+", type=int, default=[5] if GPU else [1], help="each is timed")
    add("--precision", choices=["auto", "fp32"], default="auto", help="of moonshape")
    add(
        "--baselines",
        nargs="+",
        choices=["plain", "tuned"],
        default=["plain", "tuned"],
        help="to compare with",
    )
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT / "workflow"), str(ROOT)])
    print(f"{torch.cuda.get_device_name() if GPU else 'No GPU'}, {os.cpu_count()} cores")
    print(f"{options}\nBaselines train {BASELINE_EPOCHS} epochs. The rest of their time is extrapolated.")
    print("| Architecture | Batch | Design | Seconds | Speed-up | Peak MB | GPU MB | If durations shared |")
    timings: dict[tuple[str, str], dict[int, Timing]] = {}
    with TemporaryDirectory() as name:
        folder = Path(name)
        samples = write_images(folder, options.images)
        for architecture, size in product(options.architectures, options.batch_sizes):
            recipe = {"architecture": architecture, "image_size": options.image_size, "batch_size": size}
            cell, sharing = {}, {}
            for design in options.baselines:
                os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder / design)
                cell[design], gain = time_baseline(
                    folder, samples, recipe | {"tuned": design == "tuned"}, options.rates
                )
                sharing[design] = f"{gain:.2f}x"
            runs = [
                Run(
                    **recipe,
                    backbone_lr=lr,
                    head_lr=lr,
                    augment="paper",
                    force_fp32=options.precision == "fp32",
                )
                for lr in RATES[: options.rates]
            ]
            for width in options.runs_per_job:
                os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder / f"moonshape-{width}")
                cell[f"moonshape, {width} a job"] = time_moonshape(folder, runs, width)
            for design, timing in cell.items():
                timings.setdefault((architecture, design), {})[size] = timing
                print(
                    f"| {architecture} | {size} | {design} | {timing.seconds:.0f} "
                    f"| {cell[options.baselines[0]].seconds / timing.seconds:.2f}x | {timing.megabytes:.0f} "
                    f"| {timing.gpu_megabytes:.0f} | {sharing.get(design, '')} |",
                    flush=True,
                )
    print("Extrapolated to 10,000 images, five rates and five batch sizes:")
    for (architecture, design), by_size in timings.items():
        print(f"  {architecture}, {design}: {grid_minutes(by_size, options):.1f} minutes")


if __name__ == "__main__":
    main()
