"""How the cost grows with ten times the rows, columns or models.

python -m benchmarks.scale [tables] [images] [imports] [notebook]

tables:   each call that a user makes of a table
images:   the same of the default quick zoo, on 10,000 and 100,000 images of 100 classes
imports:  the import alone, for each form of predictions, in seconds of CPU time
notebook: `diagnose`, `plots.moon` and `write_page`, likewise
"""

import argparse
import logging
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy.special import expit

import moonshape
from benchmarks.timing import Call, study_call, timed
from moonshape.config.import_keys import ImportedPredictions
from moonshape.config.training_keys import DEFAULTS
from moonshape.imports.prediction_files import import_predictions
from moonshape.planning.plan import HUB_WEIGHTS

TABLES = [(100_000, 14), (1_000_000, 14), (100_000, 140)]
IMAGES, CLASSES = (10_000, 100_000), 100
MORE_ROWS = [(100_000, 10), (1_000_000, 10)]  # rows and models
MORE_MODELS = [(1000, 300), (1000, 3000)]
NOTEBOOK = [(2000, 40), (20_000, 400), (200_000, 400), (20_000, 4000)]
IMPORTS = {
    **dict.fromkeys(["probabilities.csv", "labels.csv", "arrays.npz", "folder"], MORE_ROWS + MORE_MODELS),
    **dict.fromkeys(["long.csv", "long.jsonl"], ((10_000, 10), (100_000, 10), *MORE_MODELS)),
    **dict.fromkeys(["probabilities.csv.gz", "probabilities.parquet", "probabilities.jsonl"], MORE_ROWS),
}


PREDICT = """
import moonshape, pathlib, sys
new = pathlib.Path("{target}")
moonshape.load_model(sys.argv[1]).predict(sorted(new.iterdir()) if new.is_dir() else new)
"""


def report(work: str, call: Call) -> None:
    print(f"| {work} | {call.seconds:.1f} | {call.megabytes:,.0f} |", flush=True)


def every_call(size: str, project: Path, study: dict[str, Any], target: str) -> None:
    """The tutorial's steps. The target has a tenth as many rows as the study."""
    report(f"{size}: a dry run", study_call(project, study, "--dry-run"))
    report(f"{size}: to pages", study_call(project, study))
    for file in sorted(project.glob("logs/study/**/*.tsv")):
        job = pd.read_csv(file, sep="\t").iloc[0]
        report(f"... {file.stem}", Call(0, job.s, job.max_rss, ""))
    report(f"{size}: a second call", study_call(project, study))
    report(f"{size}: the report", study_call(project, study, "--report", "report.html"))
    report(f"{size}: show_rows", study_call(project, study := study | {"show_rows": True}))
    model = f"results/study/models/{moonshape.load_study(project / 'results/study').shipped}"
    report(f"{size}: an export", study_call(project, study, f"{model}/model.safetensors"))
    predict = [sys.executable, "-c", PREDICT.format(target=target), model]
    report(f"{size}: load_model and predict", timed(predict, cwd=project))
    report(f"{size}: a target, to pages", study_call(project, study | {"target": target}))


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
        table = generated_table(rows + rows // 10, columns)
        table[:rows].to_csv(project / "table.csv", index=False)
        table[rows:].drop(columns=["label", "attribute"]).to_csv(project / "new.csv", index=False)
        every_call(f"{rows:,} rows x {columns} columns", project, {"table": "table.csv"}, "new.csv")


def images(folder: Path) -> None:
    """Each class is a pattern of 32 px under noise, and every tenth image is darker."""
    random = np.random.default_rng(0)
    patterns = random.integers(128, size=(CLASSES, 4, 4, 3)).repeat(8, axis=1).repeat(8, axis=2)
    study = {"images": "images", "image_size": 32, "subpopulations": "attribute"}
    for count in IMAGES:
        project = folder / str(count)
        for number in range(count + count // 10):
            label, is_dark = number % CLASSES, number // CLASSES % 10 == 0
            cell = project / "images" / ("dark" if is_dark else "light") / f"class{label}"
            cell = cell if number < count else project / "new"
            cell.mkdir(parents=True, exist_ok=True)
            pixels = (patterns[label] + random.integers(128, size=(32, 32, 3))) // (1 + is_dark)
            Image.fromarray(pixels.astype(np.uint8)).save(cell / f"{number}.png", compress_level=0)
        study_call(
            project, study, *(HUB_WEIGHTS.format(architecture=a) for a in DEFAULTS[True]["architecture"])
        )
        every_call(f"{count:,} images", project, study, "new")


def generated_predictions(rows: int, models: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each row's id, label and group; and each model's probability of the second class."""
    random = np.random.default_rng(0)
    label, group = random.integers(2, size=rows), random.choice(["north", "south"], rows, p=[0.7, 0.3])
    skill = np.linspace(0.2, 2, models)
    scores = expit(skill * (2 * label[:, None] - 1) + random.normal(size=(rows, models)))
    own = pd.DataFrame({"id": range(rows), "label": label, "group": group})
    return own, pd.DataFrame(scores.round(6)).add_prefix("m")


def save_predictions(path: Path, rows: int, models: int) -> None:
    """In the form that the name in `IMPORTS` says."""
    own, scores = generated_predictions(rows, models)
    table = own.join((scores > 0.5).astype(int) if path.stem == "labels" else scores)
    if path.stem == "long":
        table = table.melt(list(own), var_name="model", value_name="p").sample(frac=1, random_state=0)
    if path.name == "folder":
        path.mkdir()
        for name, column in scores.items():
            own.assign(p=column).to_csv(path / f"{name}.csv", index=False)
    elif path.suffix == ".npz":
        np.savez(path, probabilities=scores.T, label=own.label, subpopulation=own.group.to_numpy(str))
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    elif path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        table.to_csv(path, index=False)


def cost(work: Callable[[], object]) -> Call:
    """CPU time, and the process's peak so far."""
    logging.disable()
    started = time.process_time()
    work()
    kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Call(started, time.process_time() - started, kilobytes / 1000, "")


def new_processes() -> ProcessPoolExecutor:
    """One for each task, so that its peak is its own."""
    return ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1)


def imports(folder: Path) -> None:
    with new_processes() as pool:
        for name, sizes in IMPORTS.items():
            for rows, models in sizes:
                (path := folder / f"{rows}x{models}" / name).parent.mkdir(exist_ok=True)
                save_predictions(path, rows, models)
                work = partial(import_predictions, ImportedPredictions(predictions=path))
                report(f"{name}: {rows:,} rows x {models:,} models", pool.submit(cost, work).result())


def notebook_calls(folder: Path, rows: int, models: int) -> None:
    own, scores = generated_predictions(rows, models)
    results = cache(lambda: moonshape.diagnose(scores, own.label, own.group))
    works: dict[str, Callable[[], object]] = {
        "diagnose": results,
        "plots.moon": lambda: moonshape.plots.moon(results()).savefig(folder / "moon.png"),
        "write_page": lambda: moonshape.write_page(results(), folder / "page.html"),
    }
    for name, work in works.items():
        report(f"{name}: {rows:,} rows x {models:,} models", cost(work))


def notebook(folder: Path) -> None:
    with new_processes() as pool:
        for rows, models in NOTEBOOK:
            pool.submit(notebook_calls, folder, rows, models).result()


def main() -> None:
    works = {"tables": tables, "images": images, "imports": imports, "notebook": notebook}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("works", nargs="*", default=list(works))
    print("| Work | Seconds | Peak MB |\n|---|---|---|")
    for name in parser.parse_args().works:
        with TemporaryDirectory() as folder:
            works[name](Path(folder))


if __name__ == "__main__":
    main()
