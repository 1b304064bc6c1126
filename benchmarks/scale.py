"""How whole calls grow: tables of ten times the rows or columns, and a second call on 100,000 images.

python -m benchmarks.scale [tables] [images]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.timing import Call, study_call

TABLES = [(100_000, 14), (1_000_000, 14), (100_000, 140)]
IMAGES = 100_000


def report(work: str, call: Call) -> None:
    print(f"| {work} | {call.seconds:.1f} | {call.megabytes:,.0f} |", flush=True)


def generated_table(rows: int, columns: int) -> pd.DataFrame:
    """Half numbers and half categories, which each tell a little of the label."""
    random = np.random.default_rng(0)
    label = random.integers(2, size=rows)
    values = random.normal(size=(rows, columns)) + label[:, None] / columns**0.5
    numbers = pd.DataFrame(values[:, ::2].round(2)).add_prefix("n", axis=1).add_suffix("x", axis=1)
    categories = "kind " + pd.DataFrame(values[:, 1::2].round().astype(int)).add_prefix("c").astype(str)
    return numbers.join(categories).assign(
        label=label, attribute=random.choice(["a", "b"], rows, p=[0.8, 0.2])
    )


def tables(folder: Path) -> None:
    for rows, columns in TABLES:
        (project := folder / f"{rows}x{columns}").mkdir()
        generated_table(rows, columns).to_csv(project / "table.csv", index=False)
        report(f"{rows:,} rows x {columns} columns", study_call(project, {"table": "table.csv"}))


def images(folder: Path) -> None:
    random = np.random.default_rng(0)
    for number in range(IMAGES):
        cell = folder / "images" / ("rare" if number % 10 < 2 else "common") / f"class{number % 2}"
        cell.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(cell / f"{number}.png")
    grid = {"frozen": True, "architecture": "test_resnet", "pretrained": False, "steps": [2, 8]}
    study = {"images": "images", "image_size": 16, "grid": grid}
    study_call(folder, study)
    report(f"a second call on {IMAGES:,} images", study_call(folder, study))


def main() -> None:
    works = {"tables": tables, "images": images}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("works", nargs="*", default=list(works))
    print("| Work | Seconds | Peak MB |\n|---|---|---|")
    for name in parser.parse_args().works:
        with TemporaryDirectory() as folder:
            works[name](Path(folder))


if __name__ == "__main__":
    main()
