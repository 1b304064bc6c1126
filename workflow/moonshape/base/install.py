"""This copy of moonshape: its version, and where its files and a project's lie."""

from pathlib import Path

VERSION = "0.3.2"

LIBRARY = Path(__file__).parents[1]
# The Snakefile's folder: a clone, or the copy that a wheel carries.
ROOT = LIBRARY / "bundled" if (LIBRARY / "bundled").exists() else LIBRARY.parents[1]
SCRIPTS = ROOT / "workflow" / "scripts"

# In the working directory:
RESULTS = Path("results")
STORE = Path("store")
STATE = Path(".snakemake/moonshape")  # locks
