"""The layout's rules that import-linter does not hold."""

import subprocess
import sys
from collections import Counter

import pytest

from support import ROOT

LIBRARY = ROOT / "workflow" / "moonshape"


def test_no_two_modules_share_a_name():
    names = Counter(
        file.parent.name if file.stem == "__init__" else file.stem for file in LIBRARY.rglob("*.py")
    )
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        (["planning.launch", "planning.inputs"], {"torch", "pandas", "scipy", "PIL"}),
        (["notebook.diagnose", "pages.study", "estimate.report", "zoo.gather", "train.complete"], {"torch"}),
        (
            ["train.pack", "train.stored_networks", "train.embedding", "devices.claim"],
            {"snakemake", "pydantic"},
        ),
    ],
    ids=["parsing", "analysis", "training"],
)
def test_each_stage_does_without_the_libraries_of_the_others(modules, absent):
    code = f"import sys, {', '.join(f'moonshape.{name}' for name in modules)}; print(*sys.modules)"
    assert absent.isdisjoint(subprocess.check_output([sys.executable, "-c", code], text=True).split())
