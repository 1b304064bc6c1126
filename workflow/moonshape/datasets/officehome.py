"""Office-Home (Venkateswara et al., 2017): 65 classes in four domains."""

from collections.abc import Iterator

from moonshape.datasets.archives import Files, matching
from moonshape.datasets.dataset import IMAGE, Published, plain
from moonshape.datasets.hub_parquet import domain_parquet
from moonshape.datasets.remote_files import DRIVE, HubFile, WebFile
from moonshape.formats.sample import Sample

ARCHIVE = "OfficeHomeDataset_10072016.zip"


def _folders(files: Files) -> Iterator[Sample]:
    for match, file in matching(files, rf"(Art|Clipart|Product|Real[ _]?World)/([^/]+)/{IMAGE}"):
        yield Sample(match[0], file, plain(match[2]), plain(match[1]))


OFFICEHOME = Published(
    name="officehome",
    origins=[
        # The authors publish no checksum, and the mirror's need not be that of their file.
        [
            WebFile(
                name=ARCHIVE, url=f"{DRIVE}0B81rNlvomiwed0V1YUxQdC1uOTg&resourcekey=0-2SNWq0CDAuWOBRRBL7ZZsw"
            )
        ],
        [
            HubFile(
                name=ARCHIVE,
                repository="huangyuyang11/officehome",
                kind="model",
                path=ARCHIVE,
                sha256="4b3ee939c181e508109064c484d59bcff0386bdf15960e8d11305ee5c4bb81ff",
            )
        ],
    ],
    page="https://www.hemanthdv.org/officeHomeDataset.html",
    layout="{Art,Clipart,Product,Real World}/<class>/",
    readers=[_folders, domain_parquet],
)
