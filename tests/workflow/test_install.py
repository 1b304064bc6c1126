"""Installing outside the checkout, and `moonshape init`."""

import os
import subprocess
import sys
import sysconfig

import pytest
import yaml

from moonshape.cli import init
from support import ROOT, digits_study


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(FileExistsError, match=r"already has config\.yaml"):
        init(tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("config.yaml", "mine")]


@pytest.mark.slow
def test_a_wheel_works_in_a_new_environment(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", ROOT)  # through the source archive
    environment = tmp_path / "o'brien's env"
    run(sys.executable, "-m", "venv", environment)
    python = environment / "bin/python"
    run(python, "-m", "pip", "install", "--no-deps", *tmp_path.glob("dist/*.whl"))
    # Borrow the gigabytes of dependencies. A path file does not bring in the checkout's editable install.
    packages = next(environment.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = {
        "cwd": tmp_path,
        "env": {key: value for key, value in os.environ.items() if key != "PYTHONPATH"},
    }
    assert str(packages) in run(python, "-c", "from moonshape.project import ROOT; print(ROOT)", **options)

    run(python, environment / "bin/moonshape", "init", "mine", **options)
    options["cwd"] = folder = tmp_path / "mine"
    assert "digits-spurious" in run(python, "-m", "snakemake", "--profile", "slurm", "--dry-run", **options)
    (folder / "config.yaml").write_text(yaml.safe_dump({"run": "mine", "studies": {"mine": digits_study()}}))
    run(python, "-m", "snakemake", "--cores", "8", **options)
    assert (folder / "results/mine/figures/moon.png").exists()
    assert (folder / "results/mine/diagnosis.html").exists()
    run(python, "-m", "snakemake", "--report", "report.html", **options)
    caption = (ROOT / "workflow/report/figures/mixture.rst").read_text().split()[:4]
    assert " ".join(caption) in (folder / "report.html").read_text()
    for target in "partial", "prune", "confirm_prune":
        run(python, "-m", "snakemake", target, "--cores", "8", **options)
