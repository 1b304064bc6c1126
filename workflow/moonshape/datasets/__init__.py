"""The built-in datasets, one in each file. The config's choices follow from `DATASETS`.

The Snakefile imports this package, so heavy libraries are imported inside the functions that use them.
"""

from moonshape.datasets.cifar10 import CIFAR10
from moonshape.datasets.copies import read_dataset
from moonshape.datasets.dataset import Dataset, Generated, Published
from moonshape.datasets.digits import DIGITS
from moonshape.datasets.download import fetch
from moonshape.datasets.metashift import METASHIFT
from moonshape.datasets.officehome import OFFICEHOME
from moonshape.datasets.pacs import PACS
from moonshape.datasets.waterbirds import WATERBIRDS

__all__ = ["DATASETS", "PUBLISHED", "Dataset", "Generated", "Published", "fetch", "read_dataset"]

DATASETS: dict[str, Dataset] = {
    dataset.name: dataset for dataset in (DIGITS, CIFAR10, WATERBIRDS, METASHIFT, PACS, OFFICEHOME)
}
PUBLISHED = {name: dataset for name, dataset in DATASETS.items() if isinstance(dataset, Published)}
