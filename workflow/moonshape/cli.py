"""`moonshape init DIR`: a folder in which the snakemake commands work."""

import argparse
import shutil
from pathlib import Path

from moonshape.base.install import ROOT, VERSION

# The user's to edit. The rules stay in the package, so that an upgrade keeps them in step with the library.
COPIED = ["config.yaml", "studies", "slurm", "profiles"]
SNAKEFILE = """\
# The rules come from the installed moonshape package. Your studies go in config.yaml.

from moonshape.project import ROOT


include: ROOT / "Snakefile"


rule studies:
    default_target: True
    input:
        rules.all.input,
"""


def init(folder: Path) -> None:
    if present := [name for name in ["Snakefile", *COPIED] if (folder / name).exists()]:
        raise FileExistsError(f"{folder} already has {', '.join(present)}. Nothing was changed.")
    folder.mkdir(parents=True, exist_ok=True)
    for name in COPIED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copyfile)(ROOT / name, folder / name)
    (folder / "Snakefile").write_text(SNAKEFILE)


def main() -> None:
    parser = argparse.ArgumentParser("moonshape")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, dest="command")
    command = commands.add_parser("init", help="make a folder in which the snakemake commands work")
    command.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    try:
        init(folder)
    except OSError as error:
        parser.exit(1, f"Error: {error}\n")
    print(f"Ready. In {folder}, run: snakemake --cores 8")
