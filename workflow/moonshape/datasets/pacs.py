"""PACS (Li, Yang, Song and Hospedales, 2017): seven classes in four domains."""

from collections.abc import Iterator

from moonshape.datasets.archives import Files, matching
from moonshape.datasets.dataset import IMAGE, Published, plain
from moonshape.datasets.hub_parquet import domain_parquet
from moonshape.datasets.remote_files import HubFile
from moonshape.formats.sample import Sample

CLASSES = ["dog", "elephant", "giraffe", "guitar", "horse", "house", "person"]


def _folders(files: Files) -> Iterator[Sample]:
    for match, file in matching(files, rf"(art_painting|cartoon|photo|sketch)/({'|'.join(CLASSES)})/{IMAGE}"):
        yield Sample(match[0], file, plain(match[2]), plain(match[1]))


PACS = Published(
    name="pacs",
    origins=[
        [
            HubFile(
                name="pacs.parquet",
                repository="flwrlabs/pacs",
                path="data/train-00000-of-00001.parquet",
                revision="394113073258ead631f617d2e13bb377c0715c4b",
                sha256="4fc041ee92eec6043fe6e2859e8bdd138e5f958bc621afd153879812cbe65ff5",
            )
        ]
    ],
    page="https://huggingface.co/datasets/flwrlabs/pacs",
    layout="<domain>/<class>/",
    readers=[_folders, domain_parquet],
    damaged=("sketch/dog/n02103406_4068-1.png",),
)
