"""Opening a study's files after people and disks have had them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from moonshape.analysis.result_files import write_analysis, write_imported
from moonshape.analysis.results import load_study
from moonshape.base.errors import InputError
from moonshape.config.analysis_keys import Analysis

pytestmark = pytest.mark.usefixtures("few_draws")


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / "stored-study-1", tmp_path / "study"))


def sort(path):
    pd.read_csv(path).sort_values("minority_accuracy").to_csv(path, index=False)


@pytest.mark.parametrize("rebuilt", [False, True])
def test_sorting_the_accuracy_sheet_changes_nothing(folder, rebuilt):
    if rebuilt:
        write_analysis(folder / "predictions.npz", "study", Analysis())
    before = load_study(folder).accuracy
    sort(folder / "accuracy.csv")
    pd.testing.assert_frame_equal(load_study(folder).accuracy, before)


def test_sorting_the_imported_sheet_changes_nothing(folder):
    table = load_study(folder).accuracy.iloc[:, :5]
    table.attrs["own_names"] = {"majority": "ImageNet", "minority": "Sketch"}
    write_imported(folder / "table", table)
    write_analysis(folder / "table/imported.parquet", "table", Analysis(), test_size=60)
    before = load_study(folder / "table").summary
    sort(folder / "table/imported.csv")
    write_analysis(folder / "table/imported.parquet", "table", Analysis(), test_size=60)
    assert load_study(folder / "table").summary == before
    assert before["names"] == table.attrs["own_names"]


@pytest.mark.parametrize("name", ["summary.json", "predictions.npz", "accuracy.parquet", "groups.parquet"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_cut_file_is_named(folder, name, kept):
    write_analysis(folder / "predictions.npz", "study", Analysis())
    whole = (folder / name).read_bytes()
    (folder / name).write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        load_study(folder)
