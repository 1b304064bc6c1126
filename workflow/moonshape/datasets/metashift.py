"""The cats and dogs of MetaShift (Liang and Zou, 2022), indoors and outdoors."""

from collections.abc import Iterator

from moonshape.datasets.archives import Files, matching
from moonshape.datasets.dataset import IMAGE, Published, plain
from moonshape.datasets.remote_files import DRIVE, WebFile
from moonshape.formats.sample import Sample


def _folders(files: Files) -> Iterator[Sample]:
    for match, file in matching(files, rf"(?:COCO|VisualGenome)/(cat|dog)\((indoor|outdoor)\)/{IMAGE}"):
        yield Sample(match[0], file, plain(match[1]), plain(match[2]))


METASHIFT = Published(
    name="metashift",
    origins=[
        [WebFile(name="cleaned_MetaShift_Cat_Dog.zip", url=f"{DRIVE}1P2kvXa_erLVHBqL_0RDe5HLmpnA1rz2I")]
    ],
    page="https://drive.google.com/file/d/1P2kvXa_erLVHBqL_0RDe5HLmpnA1rz2I/view",
    layout="{COCO,VisualGenome}/{cat,dog}({indoor,outdoor})/",
    readers=[_folders],
)
