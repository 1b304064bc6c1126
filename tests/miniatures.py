"""Small stand-ins for the published datasets, in their real layouts.

Each generator takes a folder and `size`, the number of good images in each class of each domain, and returns
the path for `root:`. Each miniature also holds a duplicate and, but for CIFAR-10, a damaged file.
"""

import csv
import io
import json
import pickle
import zlib
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

CIFAR_CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
PACS_CLASSES = ["dog", "elephant", "giraffe", "guitar", "horse", "house", "person"]
OFFICEHOME_CLASSES = ["Alarm_Clock", "Backpack", "TV"]


def pixels(label, attribute, number, shape=(24, 32)):
    """Noise, with a colour for the label in the upper half and one for the attribute in the lower."""

    def random(*names):
        return np.random.default_rng(zlib.crc32(repr(names).encode()))

    image = random(label, attribute, number).integers(0, 128, (*shape, 3))
    image[: shape[0] // 2] += random(label).integers(0, 128, 3)
    image[shape[0] // 2 :] += random(attribute).integers(0, 128, 3)
    return image.astype(np.uint8)


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, **options)
    return path


def _spoil(good, duplicate, damaged):
    duplicate.write_bytes(good.read_bytes())
    damaged.write_bytes(good.read_bytes()[: good.stat().st_size * 3 // 4])


def _cifar_records(size, test_size):
    def records(split, count):
        numbered = product(range(count), enumerate(CIFAR_CLASSES))
        return [(label, pixels(name, split, number, (32, 32))) for number, (label, name) in numbered]

    train, test = records("train", size), records("test", test_size)
    return [*train, test[0]], test


def cifar10(folder, size=10, test_size=None, version="binary"):
    """`size` training and `test_size` test images a class. `version` is "binary" or "python"."""
    root = Path(folder) / ("cifar-10-batches-bin" if version == "binary" else "cifar-10-batches-py")
    root.mkdir(parents=True)

    train, test = _cifar_records(size, test_size or size)
    batches = {f"data_batch_{number + 1}": train[number::5] for number in range(5)} | {"test_batch": test}
    for name, batch in batches.items():
        labels = [label for label, _ in batch]
        planes = np.array([image.transpose(2, 0, 1).ravel() for _, image in batch])
        if version == "binary":
            (root / f"{name}.bin").write_bytes(np.column_stack([labels, planes]).astype(np.uint8).tobytes())
        else:
            names = [b"%d.png" % row for row in range(len(batch))]
            content = {b"batch_label": name.encode(), b"labels": labels, b"data": planes, b"filenames": names}
            (root / name).write_bytes(pickle.dumps(content, protocol=2))
    return root


def waterbirds(folder, size=10):
    root = Path(folder) / "waterbird_complete95_forest2water2"
    rows = []
    for (y, species), place, number in product(
        enumerate(["009.Blackbird", "001.Albatross"]), (0, 1), range(size)
    ):
        rows.append((f"{species}/{species[4:]}_{place}{number:03}.jpg", y, number % 3, place))
        save(root / rows[-1][0], pixels(species, place, number))
    rows += [("009.Blackbird/duplicate.jpg", 0, 2, 0), ("009.Blackbird/damaged.jpg", 0, 0, 0)]
    _spoil(root / rows[0][0], root / rows[-2][0], root / rows[-1][0])
    lines = [f"{id},{','.join(map(str, row))},/o/ocean/{id:08}.jpg\n" for id, row in enumerate(rows, 1)]
    (root / "metadata.csv").write_text("img_id,img_filename,y,split,place,place_filename\n" + "".join(lines))
    return root


def metashift(folder, size=10):
    root = Path(folder) / "cleaned_MetaShift_Cat_Dog"
    for label, place, number in product(["cat", "dog"], ["indoor", "outdoor"], range(size)):
        source = ["COCO", "VisualGenome"][number % 2]
        save(root / source / f"{label}({place})" / f"{number}.jpg", pixels(label, place, number))
    shared = root / "VisualGenome" / "cat(outdoor)"
    _spoil(root / "COCO" / "cat(outdoor)" / "0.jpg", shared / "duplicate.jpg", shared / "damaged.jpg")
    return root


def pacs(folder, size=10):
    root = Path(folder) / "kfold"
    for domain, label, number in product(
        ["art_painting", "cartoon", "photo", "sketch"], PACS_CLASSES, range(size)
    ):
        name = f"pic_{number:03}.{'png' if domain == 'sketch' else 'jpg'}"
        save(root / domain / label / name, pixels(label, domain, number))
    dogs = root / "photo" / "dog"
    _spoil(dogs / "pic_000.jpg", dogs / "duplicate.jpg", dogs / "damaged.jpg")
    (root / "sketch" / "dog" / "n02103406_4068-1.png").write_bytes(b"")
    return root


def officehome(folder, size=10):
    root = Path(folder) / "OfficeHomeDataset_10072016"
    domains = ["Art", "Clipart", "Product", "Real World"]
    for domain, label, number in product(domains, OFFICEHOME_CLASSES, range(size)):
        save(root / domain / label / f"{number + 1:05}.jpg", pixels(label, domain, number))
    screens = root / "Product" / "TV"
    _spoil(screens / "00001.jpg", screens / "duplicate.jpg", screens / "damaged.jpg")
    (root / "ImageInfo.csv").write_text("Clock,1\n")
    return root


def hub_parquet(domains, file):
    """The Hugging Face form of a `pacs` or `officehome` miniature."""
    files = sorted(domains.glob("*/*/*.*"))
    classes = sorted({path.parent.name for path in files})
    rows = [
        {
            "image": {"bytes": path.read_bytes(), "path": path.name},
            "domain": path.parts[-3],
            "label": classes.index(path.parent.name),
        }
        for path in files
    ]
    features = {
        "image": {"_type": "Image"},
        "domain": {"dtype": "string", "_type": "Value"},
        "label": {"names": classes, "_type": "ClassLabel"},
    }
    return _write_parquet(file, rows, features)


def cifar_parquet(folder, size=10):
    """The `cifar10` miniature as `uoft-cs/cifar10` has it: PNGs without names, in a column `img`."""
    features = {"img": {"_type": "Image"}, "label": {"names": CIFAR_CLASSES, "_type": "ClassLabel"}}
    for split, records in zip(("train", "test"), _cifar_records(size, size), strict=True):
        rows = []
        for label, image in records:
            Image.fromarray(image).save(png := io.BytesIO(), "PNG")
            rows.append({"img": {"bytes": png.getvalue(), "path": None}, "label": label})
        _write_parquet(folder / f"{split}-00000-of-00001.parquet", rows, features)
    return folder


def waterbirds_parquet(root, folder):
    """A `waterbirds` miniature as Parquet files: one for each split, with `image`, `label` and `place`."""
    table = list(csv.DictReader((root / "metadata.csv").read_text().splitlines()))
    for number, split in enumerate(("train", "validation", "test")):
        rows = [
            {
                "image": {"bytes": (root / row["img_filename"]).read_bytes(), "path": row["img_filename"]},
                "label": int(row["y"]),
                "place": int(row["place"]),
            }
            for row in table
            if row["split"] == str(number)
        ]
        _write_parquet(folder / "data" / f"{split}-00000-of-00001.parquet", rows)
    return folder


def _write_parquet(file, rows, features=None):
    file.parent.mkdir(parents=True, exist_ok=True)
    metadata = features and {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.Table.from_pylist(rows, metadata=metadata), file)
    return file


def own_images(folder, counts, suffix="png"):
    """An `<attribute>/<label>/` folder, from {(attribute, label): count}. Returns a row for each image."""
    rows = []
    for (attribute, label), count in counts.items():
        for number in range(count):
            path = f"{attribute}/{label}/{number}.{suffix}"
            save(Path(folder) / path, pixels(label, attribute, number))
            rows.append({"path": path, "label": label, "attribute": attribute})
    return rows


GENERATORS = {
    generator.__name__: generator for generator in (cifar10, waterbirds, metashift, pacs, officehome)
}
