import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import moonshape
from moonshape.analysis.accuracy import accuracy_table
from moonshape.analysis.agreement import agreement_matrices
from moonshape.base.errors import InputError
from support import ROOT

# Written by release 0.1, in format version 1. Never regenerate it: later releases must open it as it is.
STORED = Path(__file__).parent / "stored-study-1"


def test_the_documented_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/notebook.md").read_text(), re.DOTALL)[1], names)
    results = names["results"]
    assert results.summary["verdict"] == "curved"
    assert list(results.accuracy["majority_accuracy"]) == list(names["correct"][:, :1000].mean(axis=1))
    assert {file.name for file in tmp_path.iterdir()} == {"moon.png", "diagnosis.html"}


def test_diagnose_takes_a_studys_keys():
    sides = ["majority", "majority", "minority", "minority"]
    results = moonshape.diagnose(
        [[0, 1, 1, 1]], [0, 1, 0, 1], sides, title="Mine", metric="balanced_accuracy"
    )
    assert (results.title, results.summary["metric"]) == ("Mine", "balanced_accuracy")


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, moonshape; print(sorted({'numpy', 'pandas', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_stored_study_opens_whole(tmp_path):
    results = moonshape.load_study(STORED)
    assert (results.title, results.keys, results.summary["n_models"]) == ("Stored study", ["lr"], 10)
    pd.testing.assert_frame_equal(results.accuracy, accuracy_table(results.zoo), check_dtype=False)
    np.testing.assert_equal(results.agreement, agreement_matrices(results.zoo))
    assert moonshape.plots.moon(results).axes[0].collections
    moonshape.write_page(results, tmp_path / "page.html")
    assert results.summary["reason"] in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_folder_that_is_no_study_or_is_from_a_later_release_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no summary"):
        moonshape.load_study(tmp_path)
    (tmp_path / "summary.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="upgrade moonshape"):
        moonshape.load_study(tmp_path)
