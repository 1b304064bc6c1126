"""Time the subset stage against a single-process PIL loop, on generated JPEG photographs.

python -m benchmarks.subset [--images 10000] [--photo 500 375] [--image-size 224] [--cores N]
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml
from joblib import Parallel, delayed
from PIL import Image
from sklearn.datasets import load_sample_images

from benchmarks.timing import timed
from moonshape.base.install import ROOT

PLAIN_LOOP = """
import sys, pathlib, numpy
from PIL import Image
files, side = sorted(pathlib.Path("photos").rglob("*.jpg")), int(sys.argv[1])
images = numpy.lib.format.open_memmap("plain.npy", "w+", numpy.uint8, (len(files), side, side, 3))
for row, file in enumerate(files):
    images[row] = Image.open(file).convert("RGB").resize((side, side), Image.BILINEAR)
images.flush()
"""


def write_photos(folder: Path, numbers: range, size: tuple[int, int]) -> None:
    """Random crops of scikit-learn's two photographs."""
    photos = [Image.fromarray(photo) for photo in load_sample_images().images]
    for number in numbers:
        label, photo = number % 2, photos[number % 2]
        attribute = label if number % 10 < 8 else 1 - label
        left, top, right, bottom = np.random.default_rng(number).uniform(0, 100, 4)
        file = folder / f"place-{attribute}" / f"class-{label}" / f"{number}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        box = (left, top, photo.width - right, photo.height - bottom)
        photo.resize(size, Image.Resampling.BILINEAR, box).save(file, quality=90)


def measure(name: str, arguments: list[str], folder: Path) -> float:
    call = timed([sys.executable, *arguments], cwd=folder)
    print(f"{name:16} {call.seconds:7.1f} s {call.megabytes:7.0f} MB")
    return call.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--photo", type=int, nargs=2, default=[500, 375], help="width and height")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder, cores = Path(name), options.cores
        shares = [range(core, options.images, cores) for core in range(cores)]
        Parallel(cores)(delayed(write_photos)(folder / "photos", share, options.photo) for share in shares)
        study = {"images": "photos", "image_size": options.image_size}
        (folder / "study.yaml").write_text(yaml.safe_dump({"run": ["photos"], "studies": {"photos": study}}))

        images = "results/photos/subset/images.npy"
        call = [
            "-m",
            "snakemake",
            "results/photos/subset.json",
            "-s",
            f"{ROOT}/Snakefile",
            "--configfile",
            "study.yaml",
            f"-c{cores}",
        ]
        ours = measure("snakemake call", call, folder)
        side = np.load(folder / images, mmap_mode="r").shape[1]
        (folder / images).unlink()
        plain = measure("plain PIL loop", ["-c", PLAIN_LOOP, str(side)], folder)
        print(f"{options.images:,} photographs stored at {side} px, {cores} cores: {plain / ours:.2f}x")


if __name__ == "__main__":
    main()
