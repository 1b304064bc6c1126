import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from miniatures import own_images, pixels, save
from moonshape.base.errors import InputError
from moonshape.formats.rows import MAX_ROWS
from moonshape.planning.requests import count_rows

CELLS = {("in", "cat"): 20, ("out", "cat"): 10, ("in", "dog"): 10, ("out", "dog"): 20}


@pytest.fixture(scope="module")
def pets(tmp_path_factory):
    """A folder that tests only read, and its rows."""
    folder = tmp_path_factory.mktemp("pets")
    return folder, pd.DataFrame(own_images(folder, CELLS))


@pytest.fixture(scope="module")
def from_table(pets, build, tmp_path_factory):
    file = tmp_path_factory.mktemp("tables") / "table.csv"

    def from_table(table, **keys):
        table.to_csv(file, index=False)
        return build(images=file, root=pets[0], **keys)

    return from_table


@pytest.fixture
def rows(pets):
    return pets[1].copy()


@pytest.fixture
def split_rows(rows):
    return rows.assign(split=np.where(rows.index % 5, "train", "test"))


def test_a_folder_gets_a_stratified_split_and_aligned_subpopulations(pets, build):
    built = build(images=pets[0], image_size=14)
    assert {cell: built.counts["test", *cell[::-1]] for cell in CELLS} == {
        c: n * 3 // 10 for c, n in CELLS.items()
    }
    aligned = (built.manifest.attribute == "in") == (built.manifest.label == "cat")
    assert ((built.manifest.subpopulation == "majority") == aligned).all()
    assert built.manifest.split.tolist() == ["train"] * built.subset.n_train + ["test"] * 18
    files = [Image.open(pets[0] / path).resize((16, 16), Image.BILINEAR) for path in built.manifest.path]
    for row, sample in built.manifest.iterrows():
        distances = np.abs(np.array(files, int) - built.subset.images[row]).mean(axis=(1, 2, 3))
        assert distances.argmin() == row
        assert built.subset.classes[built.subset.label[row]] == sample.label
    assert np.allclose(built.subset.aspect, 32 / 24)


def test_the_digest_ignores_names_order_metadata_and_cores(build, tmp_path):
    rows = pd.DataFrame(own_images(tmp_path / "a", {cell: 2 * n for cell, n in CELLS.items()}))
    shuffled = rows.sample(frac=1, random_state=0).reset_index(drop=True)
    for number, path in shuffled.path.items():
        save(tmp_path / "b" / f"{number}.BMP", np.asarray(Image.open(tmp_path / "a" / path)))
    shuffled.assign(path=[f"b/{number}.BMP" for number in shuffled.index]).to_csv(tmp_path / "b.csv")
    first, second = build(images=tmp_path / "a"), build(images=tmp_path / "b.csv", cores=2)
    assert first.digest == second.digest
    assert np.array_equal(first.subset.images, second.subset.images)


def test_the_digest_follows_content_labels_split_and_size(split_rows, from_table, tmp_path):
    def changed(column, value):
        table = split_rows.copy()
        table.loc[1, column] = value
        return from_table(table)

    other = str(save(tmp_path / "other.png", pixels("new", "new", 0)))
    builds = [
        changed(*change)
        for change in [("path", other), ("label", "dog"), ("attribute", "out"), ("split", "test")]
    ]
    builds += [from_table(split_rows), from_table(split_rows, image_size=8)]
    assert len({built.digest for built in builds}) == len(builds)


def test_the_split_follows_its_seed_and_not_the_image_size(build, tmp_path):
    own_images(tmp_path, CELLS, "jpg")
    paths = [
        build(images=tmp_path, **keys).test.path.tolist()
        for keys in ({}, {"image_size": 8}, {"split_seed": 1})
    ]
    assert paths[0] == paths[1] and set(paths[0]) != set(paths[2])


@settings(max_examples=15)
@given(st.lists(st.integers(0, 200), min_size=70, max_size=70), st.integers(0, 9), st.booleans())
def test_no_cluster_or_content_is_on_both_sides(pets, from_table, draws, seed, counted):
    table = pd.concat([pets[1], pets[1][::6]], ignore_index=True)
    table["Patient ID"] = [f"p{row // 2}" if draw % 3 else "" for row, draw in enumerate(draws)]
    counts = {"test": {"in": 4, "out": 4}} if counted else {}
    built = from_table(table, split_seed=seed, subpopulations="attribute", **counts)
    assert not set(built.train.path) & set(built.test.path)
    assert not set(built.train.get("cluster", [])) & set(built.test.get("cluster", [])) - {""}
    assert len(built.test) == 8 if counted else len(built.manifest) == 70


def test_a_training_copy_of_a_test_image_is_left_out_and_recorded(pets, split_rows, from_table, tmp_path):
    copy = str(save(tmp_path / "copy.tif", np.asarray(Image.open(pets[0] / split_rows.path[0]))))
    split_rows.loc[99] = [copy, "cat", "in", "train"]
    built = from_table(split_rows)
    assert set(built.manifest.path) == set(split_rows.path[:60])
    assert built.record["losses"] == [
        {"path": copy, "label": "cat", "attribute": "in", "reason": "duplicate"}
    ]


def test_a_cluster_that_straddles_a_given_split_is_refused(split_rows, from_table):
    split_rows["site"] = ["x", "x", *range(58)]
    with pytest.raises(InputError, match=r"both train and test.*'x'"):
        from_table(split_rows, columns={"cluster": "site"})


def test_counts_are_drawn_exactly_and_levels_share_their_test_rows(pets, build):
    test = {"cat": {"in": 3, "out": 3}, "dog": {"in": 3, "out": 3}}
    levels = [
        build(images=pets[0], test=test, train={"cat": {"in": n, "out": 2}, "dog": {"in": 2, "out": n}})
        for n in (5, 17)
    ]
    assert levels[0].test.path.tolist() == levels[1].test.path.tolist()
    assert [level.counts["train", "dog", "out"] for level in levels] == [5, 17]
    with pytest.raises(InputError, match="label 'cat', attribute 'in' needs 18 rows, but has 17"):
        build(images=pets[0], test=test, train={"cat": {"in": 18}})
    with pytest.raises(InputError, match="Did you mean 'out'"):
        build(images=pets[0], train={"in": 5, "otu": 5})


def test_tied_cells_ask_for_the_majority(pets, build):
    keys = {"images": pets[0], "train": {"cat": {"in": 4, "out": 4}, "dog": {"in": 2, "out": 4}}}
    with pytest.raises(InputError, match=r"'cat' has equally many.*majority: "):
        build(**keys)
    manifest = build(**keys, majority={"cat": "out"}).manifest
    assert set(manifest.attribute[manifest.subpopulation == "majority"]) == {"out"}


def test_three_subpopulations_keep_their_names(rows, from_table):
    rows.loc[::4, "attribute"] = "=1+1"
    built = from_table(rows, subpopulations="attribute", majority="=1+1")
    assert built.manifest.subpopulation.equals(built.manifest.attribute)
    assert built.record["majority"] == "=1+1"


def test_odd_labels_stay_text(rows, from_table):
    names = ["<b>", "$x_", "=1+1", "a/b", "None", "007"]
    rows["label"] = names * 10
    built = from_table(rows, subpopulations="attribute")
    assert built.subset.classes == sorted(names) == sorted(set(built.manifest.label))


@pytest.mark.parametrize(("blank", "has_split"), [(np.nan, False), ("NA", False), (np.nan, True), (-1, True)])
def test_rows_without_a_label_are_the_target(split_rows, from_table, blank, has_split):
    table = split_rows.assign(label=(split_rows.label == "dog").astype(float).astype(object))
    table.loc[[0, 25], ["label", "attribute"]] = [blank, ""]
    built = from_table(table if has_split else table.drop(columns="split"))
    target = built.manifest[built.subset.label == -1]
    assert set(target.path) == set(table.path[[0, 25]])
    assert set(target.split) == {"test"} and set(target.label) == set(target.subpopulation) == {""}
    assert built.subset.classes == ["0", "1"]


@pytest.mark.parametrize(
    "headers",
    [
        {"path": "img_filename", "label": "y", "attribute": "place"},
        {"path": "filename", "label": "y", "attribute": "a"},
    ],
    ids=["wilds", "subpopbench"],
)
@pytest.mark.parametrize(
    ("validation", "sizes"), [("unused", (36, 12)), ("train", (48, 12)), ("test", (36, 24))]
)
def test_published_tables_and_their_validation_rows(rows, from_table, headers, validation, sizes):
    table = rows.assign(split=[0, 0, 0, 1, 2] * 12, place_filename="/o/ocean.jpg").rename(columns=headers)
    built = from_table(table, validation=validation)
    assert (len(built.train), len(built.test)) == sizes


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("split", "tset", "row 3: a split is .* not 'tset'"),
        ("split", "", "'split' is blank.* row 3"),
        ("label", "", "'label' is blank.* row 3"),
        ("label", "Cat", "'cat' and, in row 3, 'Cat'"),
        ("path", "", "'path' is blank.* row 3"),
    ],
)
def test_a_faulty_cell_is_named(split_rows, from_table, column, value, message):
    split_rows.loc[1, column] = value
    with pytest.raises(InputError, match=message):
        from_table(split_rows)


@pytest.mark.parametrize("split", ["train", "test"])
def test_a_row_without_its_attribute_leaves_the_groups_open(split_rows, from_table, split):
    assert not from_table(split_rows).subset.lacks_groups
    split_rows.loc[1, ["split", "attribute"]] = ["val", ""]
    assert from_table(split_rows, validation=split).subset.lacks_groups


def test_unusable_files_are_named_together_and_can_be_excluded(rows, from_table, tmp_path):
    whole = save(tmp_path / "whole.jpg", pixels("a", "b", 0, (64, 64))).read_bytes()
    files = {"cut.jpg": whole[:-900], "empty.png": b"", "scan": bytes(128) + b"DICM"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    bad = ["gone.jpg", *(str(tmp_path / name) for name in files)]
    rows.loc[:3, "path"] = bad
    with pytest.raises(InputError, match="DICOM is not read: convert") as failure:
        from_table(rows)
    assert all(path in str(failure.value) for path in bad)
    assert len(from_table(rows, exclude=bad).manifest) == 56
    with pytest.raises(InputError, match=r"exclude: .*'typo.jpg'"):
        from_table(rows, exclude=[*bad, "typo.jpg"])


def test_clutter_in_a_folder_changes_nothing(pets, build, tmp_path):
    folder = shutil.copytree(pets[0], tmp_path / "pets")
    for name in [
        ".ipynb_checkpoints/x/1.png",
        "in/cat/.ipynb_checkpoints/1.png",
        "__MACOSX/in/1.png",
        "in/cat/._1.png",
    ]:
        save(folder / name, pixels(name, "", 0))
    for name in ["README", "in/cat/Thumbs.db", "in/cat/notes.txt"]:
        (folder / name).write_text("text")
    (folder / "in" / "cat" / "circle").symlink_to(folder / "in")
    assert build(images=folder).digest == build(images=pets[0]).digest
    save(folder / "in" / "stray.png", pixels("", "", 0))
    with pytest.raises(InputError, match=r"in/stray.png"):
        build(images=folder)


def test_the_authors_folders(build, tmp_path):
    sizes = {"train": 5, "majority-val": 3, "minority-val": 2}
    own_images(tmp_path, {(top, label): size for top, size in sizes.items() for label in ("cat", "dog")})
    built = build(images=tmp_path, train_shares={"majority": 9, "minority": 1})
    found = built.manifest.groupby(
        [built.manifest.path.str.split("/").str[0], "split", "subpopulation"]
    ).size()
    assert found.to_dict() == {
        ("train", "train", ""): 10,
        ("majority-val", "test", "majority"): 6,
        ("minority-val", "test", "minority"): 4,
    }
    assert built.record["train_shares"] == {"majority": 0.9, "minority": 0.1}


@pytest.mark.parametrize(("train", "test"), [("train", "Test"), ("Training", "Testing")])
def test_split_folders_are_never_taken_for_attributes(build, tmp_path, train, test):
    own_images(tmp_path / "flat", {(split, label): 3 for split in (train, test) for label in "ab"})
    flat = build(images=tmp_path / "flat")
    assert flat.counts == {(split, label, ""): 3 for split in ("train", "test") for label in "ab"}
    own_images(tmp_path / "deep" / train, CELLS)
    own_images(tmp_path / "deep" / test, dict.fromkeys(CELLS, 2), "jpg")
    built = build(images=tmp_path / "deep")
    assert (len(built.train), len(built.test)) == (60, 8)
    assert built.subset.classes == ["cat", "dog"]


@pytest.mark.parametrize(
    ("folders", "labels", "sizes"),
    [
        ([(".", "a"), (".", "b")], ["a", "b"], (14, 6)),
        ([("train", "a"), ("train", "b")], ["a", "b"], (14, 6)),
        ([(".", "train"), (".", "bus")], ["bus", "train"], (14, 6)),
        ([(split, label) for split in ("train", "val") for label in "ab"], ["a", "b"], (20, 20)),
    ],
)
def test_a_folder_needs_no_attribute(build, tmp_path, folders, labels, sizes):
    own_images(tmp_path, dict.fromkeys(folders, 10))
    built = build(images=tmp_path)
    assert (built.subset.classes, (len(built.train), len(built.test))) == (labels, sizes)
    assert built.subset.lacks_groups


def test_splits_without_labels_are_refused(build, tmp_path):
    own_images(tmp_path, {(".", "train"): 5, (".", "test"): 5})
    with pytest.raises(InputError, match="a split, but no label"):
        build(images=tmp_path)


def test_images_at_another_depth_than_most_are_refused(build, tmp_path):
    own_images(tmp_path, {(".", "cat"): 5, (".", "dog"): 5, ("cat", "old"): 1})
    with pytest.raises(InputError, match=r"do not lie as the others do: 'cat/old/0.png'"):
        build(images=tmp_path)


def test_a_label_that_two_folders_spell_differently_is_refused(build, tmp_path):
    own_images(tmp_path, {("in", "cat"): 4, ("in", "dog"): 4, ("out", "Cat"): 3, ("out", "dog"): 3})
    with pytest.raises(InputError, match=r"'cat' and, in the path out/Cat/0.png, 'Cat'"):
        build(images=tmp_path, subpopulations="attribute")


@pytest.mark.parametrize(("folders", "files"), [(1, 50), (9, 9)])
def test_the_listing_of_a_huge_folder_stops_at_the_limit(build, tmp_path, monkeypatch, folders, files):
    for folder, file in product(range(folders), range(files)):
        (tmp_path / str(folder)).mkdir(exist_ok=True)
        (tmp_path / f"{folder}/{file}.png").touch()
    assert count_rows(tmp_path) == folders * files
    monkeypatch.setattr("moonshape.base.folders.MAX_FILES", 20)
    assert count_rows(tmp_path) == MAX_ROWS  # planning goes on, and leaves the message to the job
    with pytest.raises(InputError, match="passes the limit of 20 files"):
        build(images=tmp_path)
