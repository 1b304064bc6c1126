from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from moonshape.base.errors import InputError
from moonshape.config.import_keys import ImportedAccuracies, ImportedPredictions
from moonshape.formats.predictions import Zoo
from moonshape.imports.accuracy_tables import import_accuracies, tables_of
from moonshape.imports.arrays import zoo_from_arrays
from moonshape.imports.prediction_files import import_predictions
from support import real_data

LOGITS = np.random.default_rng(0).normal(size=(4, 6, 3)).astype(np.float16)
ARRAYS = {"logits": LOGITS, "label": [0, 1, 2, 0, 1, -1], "subpopulation": ["a", "a", "a", "b", "b", ""]}


@pytest.fixture
def npz(tmp_path):
    def npz(keys=None, **changes):
        np.savez(tmp_path / "zoo.npz", **{key: a for key, a in (ARRAYS | changes).items() if a is not None})
        return import_predictions(ImportedPredictions(predictions=tmp_path / "zoo.npz", **keys or {}))

    return npz


@pytest.fixture
def csv(tmp_path):
    def csv(text):
        (tmp_path / "table.csv").write_text(text.replace("/", "\n"))
        return tmp_path / "table.csv"

    return csv


def shares(zoo):
    return dict(zip(zoo.train_subpopulation, zoo.train_share, strict=True))


def test_three_arrays_make_a_full_zoo(npz):
    zoo = npz(lr=[0.1, 0.2, 0.3, 0.4], patient=[1, 1, 2, 2, 3, 3])
    assert zoo.logits.dtype == np.float16 and np.array_equal(zoo.logits, LOGITS)
    assert zoo.label.tolist() == ARRAYS["label"]
    assert zoo.subpopulation.tolist() == ["majority"] * 3 + ["minority"] * 2 + [""]
    assert shares(zoo) == {"majority": 0.6, "minority": 0.4}
    assert zoo.settings["lr"].tolist() == [0.1, 0.2, 0.3, 0.4] and zoo.cluster.tolist() == list("112233")
    assert not zoo.runs_known and len(set(zoo.run)) == 4 and not zoo.hard


def test_training_shares_pick_the_majority_under_either_name(npz):
    by_share = npz({"train_shares": {"a": 10, "b": 90}})
    by_name = npz({"majority": "b", "train_shares": {"majority": 0.9, "minority": 0.1}})
    for zoo in (by_share, by_name):
        assert zoo.subpopulation[3] == "majority" and shares(zoo) == {"majority": 0.9, "minority": 0.1}


def test_the_name_minority_never_becomes_the_majority(npz):
    assert npz(subpopulation=["Minority"] * 4 + ["most"] * 2).subpopulation[4] == "majority"


def test_a_diverged_model_is_left_out(npz):
    logits = LOGITS.copy()
    logits[1, 2, 0] = np.inf
    zoo = npz(logits=logits, model=np.array(list("wxyz"), "S"), seed=[0, 1, 2, 3])
    assert (zoo.model.tolist(), zoo.diverged.tolist()) == (list("wyz"), ["x"])
    assert zoo.settings["seed"].tolist() == [0, 2, 3] and np.array_equal(zoo.logits, LOGITS[[0, 2, 3]])


def test_probabilities_keep_their_confidence_and_one_hot_rows_are_hard(npz):
    probabilities = softmax(LOGITS.astype(float), axis=2)
    assert np.allclose(softmax(npz(logits=probabilities).logits, axis=2), probabilities)
    assert npz(logits=np.eye(3, dtype=int)[LOGITS.argmax(axis=2)]).hard


def test_the_logarithm_of_a_zero_probability_is_no_divergence(npz):
    logits = np.log(softmax(LOGITS.astype(np.float32), axis=2))
    logits[1, 2] = [0, -np.inf, -np.inf]
    logits[3, 0] = -np.inf  # no answer at all
    zoo = npz(logits=logits)
    assert zoo.diverged.tolist() == ["model-3"] and np.isfinite(zoo.logits).all()
    assert np.allclose(softmax(zoo.logits, axis=2), np.exp(logits[:3]))


def test_minus_one_is_a_class_where_classes_lists_it(npz):
    zoo = npz(logits=LOGITS[:, :, :2], label=[-1, 1] * 3, classes=[-1, 1], subpopulation=list("aaaabb"))
    assert zoo.label.tolist() == [0, 1] * 3


@pytest.mark.parametrize("key", ["train_size", "split"])
def test_a_grid_key_may_share_a_name_with_one_of_our_arrays(npz, key):
    assert npz(**{key: [0, 10, 20, 30]}).settings[key].tolist() == [0, 10, 20, 30]


def test_our_own_file_imports_unchanged(npz, tmp_path):
    zoo = replace(
        npz(
            attribute=list("xyxyxy"),
            classes=["3", "0", "b"],
            label=["3", "0", "b", "3", "0", ""],
            lr=[1, 2, 3, 4],
        ),
        train_share=np.array([0.5, 0.25, 0.25]),
        train_subpopulation=np.array(["majority", "majority", "minority"]),
        train_label=np.array([0, 1, 2]),
        train_attribute=np.array(list("xyx")),
        train_size=40,
        diverged=np.array(["gone"]),
    )
    zoo.save(tmp_path / "ours.npz")
    again = import_predictions(ImportedPredictions(predictions=tmp_path / "ours.npz"))
    for field in fields(Zoo):
        np.testing.assert_equal(getattr(again, field.name), getattr(zoo, field.name), field.name)


@pytest.mark.parametrize("label", [[0, 1, 2, 0, 1, -1], [0.0, 1.0, 2.0, 0.0, 1.0, np.nan], [*"12012", ""]])
def test_numbers_are_indices_and_text_is_names_even_where_names_are_digits(npz, label):
    assert npz(label=label, classes=["1", "2", "0"]).label.tolist() == ARRAYS["label"]


def test_a_real_zoo_imports_as_it_is():
    path = real_data("zoo/cifar4-v1.npz")
    zoo, given = import_predictions(ImportedPredictions(predictions=path)), np.load(path)
    for key in given:
        np.testing.assert_array_equal(getattr(zoo, key), given[key])
    assert zoo.runs_known and shares(zoo) == {"majority": 0.5, "minority": 0.5}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": np.array(list("wxyz"), object)}, "'model' holds Python objects"),
        ({"logits": LOGITS.transpose(1, 0, 2)}, "first axis is the models"),
        ({"logits": LOGITS[:, :, 0]}, "single score a row, but there are more than two classes"),
        ({"logits": LOGITS[:, :, :1]}, "single score"),
        ({"logits": LOGITS * np.nan}, "Every model"),
        ({"label": [1, 2, 3, 1, 2, 3]}, "'label' holds '3'.*from 0 to 2"),
        ({"label": None, "lable": [0] * 6}, "no array is called 'label'. Did you mean 'lable'"),
        ({"subpopulation": list("aaaaaa"), "label": [0, 1] * 3}, "two subpopulations or more"),
        ({"subpopulation": list("aaabbb"), "label": [0] * 6}, "name one under `majority`"),
        ({"subpopulation": list("aabbcc"), "label": [0, 1] * 3}, "name one under `majority`"),
        ({"logits": LOGITS[:, :, :2], "label": [-1, 1] * 3}, "labels are -1 and 1"),
        ({"split": ["Train"] + ["test"] * 5}, "split 'train'"),
        ({"model": list("wwyz")}, "repeat: 'w'"),
        ({"keys": {"train_shares": {"majority": 0.9}}}, "share for 'minority'"),
        ({"keys": {"majority": "A"}}, "Did you mean 'a'"),
    ],
)
def test_a_faulty_array_is_named(npz, changes, message):
    with pytest.raises(InputError, match=message):
        npz(**changes)


def test_an_id_given_as_the_subpopulation_is_refused():
    with pytest.raises(InputError, match="500 subpopulations pass the limit"):
        zoo_from_arrays(np.zeros((2, 500), int), np.arange(500) % 2, np.arange(500))


def test_logits_past_the_limit_are_refused_before_they_are_made():
    with pytest.raises(InputError, match="pass the limit"):
        zoo_from_arrays(np.zeros((50, 50_000), int), np.arange(50_000) % 1000, np.arange(50_000) % 3)


@given(
    st.sampled_from([[0, 1, 2], [2, 10, 33], [-1, 1], ["cat", "=1+1", "a/b"], [False, True]]),
    st.integers(0, 99),
)
def test_predicted_labels_keep_their_accuracy(names, seed):
    random = np.random.default_rng(seed)
    predicted, label = random.choice(names, (3, 40)), random.choice(names, 40)
    zoo = zoo_from_arrays(predicted, label, np.arange(40) % 3)
    assert zoo.hard and np.array_equal(zoo.predicted == zoo.label, predicted == label)


def test_a_table_of_predicted_labels(csv):
    path = csv(";ID;Label;Subpopulation;net A;net B/0;r1;1,0;Majority;1;0/1;r2;0,0;minority;2;0/2;r3;;;0;1")
    zoo = import_predictions(ImportedPredictions(predictions=path))
    assert zoo.model.tolist() == ["net A", "net B"] and zoo.sample.tolist() == ["r1", "r2", "r3"]
    assert zoo.label.tolist() == [1, 0, -1] and zoo.predicted.tolist() == [[1, 2, 0], [0, 0, 1]]
    assert zoo.subpopulation.tolist() == ["majority", "minority", ""]


@pytest.mark.parametrize(("label", "models"), [("label", ["A", "B"]), ("y", ["B"])])
def test_a_is_a_model_unless_it_stands_beside_y(csv, label, models):
    path = csv(f"{label},subpopulation,A,B/1,majority,1,0/0,minority,1,0")
    assert import_predictions(ImportedPredictions(predictions=path)).model.tolist() == models


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["model_b", 31, 45, 62], "'model_b' holds '31'"),
        (["m", "cat", "", "dog"], "'m' is blank.* row 3"),
        (["m", "cat", "Dog", "dog"], "'dog' and, in row 3, 'Dog'"),
        (["m", "cat", "\uff44og", "dog"], "'dog' and, in row 3"),
        (["m", "cat", "#REF!", "dog"], "spreadsheet error"),
        (["split", "train", "test", "test"], "split 'train'"),
    ],
)
def test_a_column_that_is_no_model_is_named(csv, column, message):
    path = csv("label,group,net,{}/cat,a,cat,{}/dog,a,cat,{}/dog,b,dog,{}".format(*column))
    with pytest.raises(InputError, match=message):
        import_predictions(ImportedPredictions(predictions=path))


@pytest.mark.parametrize(
    "text",
    [
        "model,lr,majority_accuracy,minority_accuracy/a,1e-3,0.901,0.005/b,0.01,1,0.6",
        "Model;LR;Majority accuracy;Minority accuracy/a;0,001;90,1;0,5/b;0,01;100;60",
        "model,lr,majority,minority/a,.001,90.1%,0.5 %/b,.01,1.0,0.6",
        "model,lr,Majority (%),Minority (%)/a,.001,0.901,0.005/b,.01,1,0.6",
        ",lr,majority_acc,Minority accuracy (%)/a,.001,0.901,0.5/b,.01,1,60",
    ],
)
def test_fractions_and_percentages_agree(csv, text):
    assert import_accuracies(ImportedAccuracies(accuracies=csv(text))).to_dict("list") == {
        "model": ["a", "b"],
        "lr": [0.001, 0.01],
        "majority_accuracy": [0.901, 1],
        "minority_accuracy": [0.005, 0.6],
    }


def test_models_that_share_a_name_are_numbered(csv):
    path = csv("model,majority,minority/vit,.9,.5/vit,.8,.4")
    table = import_accuracies(ImportedAccuracies(accuracies=path))
    assert table.model.tolist() == ["vit #1", "vit #2"] and set(table.model_name) == {"vit"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,90,50/b,0.8,0.4", "row 3 seems to hold a fraction"),
        ("a,90,0.5/b,80,0.4", "row 2 seems to hold a fraction"),
        ("a,90,50/b,101,40", "row 3: majority_accuracy is '101'"),
        ("a,90,50/b,90,failed", "row 3: minority_accuracy is 'failed'"),
        ("a,90,50/b,NaN,40", "is blank.* row 3"),
        ("a,90,50/Mean,90,50/b,90,50", "row 3, 'Mean', looks like a summary"),
    ],
)
def test_a_doubtful_accuracy_is_named(csv, rows, message):
    with pytest.raises(InputError, match=message):
        import_accuracies(ImportedAccuracies(accuracies=csv(f"model,majority,minority/{rows}")))


@pytest.mark.parametrize(
    "text",
    [
        "model,majority,minority/a,.9,.5/b,.8,.4/Mean,.85,.45/Std,.05,",
        ",model,majority,minority/0,a,.9,.5/1,b,.8,.4/2,Average,.85,.45",
        "lr,majority,minority,model/1,90,50,a/2,80,40,b/Total,170,90,",
    ],
)
def test_a_summary_at_the_foot_is_left_out_with_a_notice(csv, text, notices):
    table = import_accuracies(ImportedAccuracies(accuracies=csv(text)))
    assert table.model.tolist() == ["a", "b"] and table.minority_accuracy.tolist() == [0.5, 0.4]
    assert "Left out the summary" in notices()


@pytest.mark.parametrize(
    "text",
    ["pool,majority,minority/avg,.9,.5/max,.8,.4", "pool,model,majority,minority/cls,a,.9,.5/max,b,.8,.4"],
)
def test_a_setting_called_max_is_no_summary(csv, text):
    assert import_accuracies(ImportedAccuracies(accuracies=csv(text))).pool.iloc[-1] == "max"


def test_thirty_thousand_accuracies(csv):
    assert (
        len(import_accuracies(ImportedAccuracies(accuracies=csv("majority,minority" + "/.9,.5" * 30_000))))
        == 30_000
    )


def test_two_files_are_joined_on_the_model_as_timm_publishes_them(tmp_path, notices):
    files = [tmp_path / "results-imagenet.csv", tmp_path / "results-sketch.csv"]
    header = "model,img_size,top1,top1_err,top5,param_count,interpolation"
    files[0].write_text(
        f'{header}\nbig,336,90.0,10.0,99.0,"1,013.01",bicubic\nnet,288,81.0,19.0,95.0,25.56,bicubic\n'
        "net,224,80.000,20.0,94.0,25.560,bicubic\nnew,224,70.0,30.0,90.0,5.00,bilinear\n"
    )
    files[1].write_text(
        f"{header},top1_diff,rank_diff\nnet,224,0.9,99.1,49.0,25.56,bicubic,-79.1,+1\n"
        'big,336,71.177,28.823,90.0,"1,013.01",bicubic,-18.8,-1\nnet,288,30.0,70.0,48.0,25.56,bicubic,-51,0\n'
    )
    study = ImportedAccuracies(accuracies=files)
    table = import_accuracies(study)
    assert table.drop(columns="model").to_dict("list") == {
        "img_size": [336, 288, 224],
        "param_count": [1013.01, 25.56, 25.56],
        "interpolation": ["bicubic"] * 3,
        "model_name": ["big", "net", "net"],
        "majority_accuracy": [0.9, 0.81, 0.8],
        "minority_accuracy": [0.71177, 0.3, 0.009],
    }
    assert table.attrs["own_names"] == {"majority": "imagenet", "minority": "sketch"}
    assert "Left out 'new'" in notices() and tables_of(study) == files
    named = import_accuracies(ImportedAccuracies(accuracies=files, columns={"accuracy": "top5"}))
    assert named.minority_accuracy.tolist() == [
        0.9,
        0.48,
        0.49,
    ]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("model,acc/x,.5", "share no model"),
        ("model,acc/a,.5/a,.6", "'a' has several rows"),
        ("acc/.5", "joined on the model"),
    ],
)
def test_two_files_that_cannot_be_joined(csv, tmp_path, second, message):
    first = csv("model,acc/a,.9").rename(tmp_path / "first.csv")
    with pytest.raises(InputError, match=message):
        import_accuracies(ImportedAccuracies(accuracies=[first, csv(second)]))


def test_validation_rows_become_a_zoo_of_the_same_models(npz, csv):
    zoo = npz(split=["test", "test", "Val", "test", "val", "test"], sample=list("uvwxyz"), lr=[1, 2, 3, 4])
    assert zoo.sample.tolist() == list("uvxz") and np.array_equal(zoo.logits, LOGITS[:, [0, 1, 3, 5]])
    assert zoo.label.tolist() == [0, 1, 0, -1] and shares(zoo) == {"majority": 2 / 3, "minority": 1 / 3}
    held = zoo.validation
    assert held.sample.tolist() == list("wy") and np.array_equal(held.logits, LOGITS[:, [2, 4]])
    assert held.subpopulation.tolist() == ["majority", "minority"] and held.label.tolist() == [2, 1]
    assert held.model.tolist() == zoo.model.tolist() and held.validation is None
    alone = npz(split=["val"] * 5 + ["test"])
    assert alone.label.tolist() == ARRAYS["label"] and alone.validation is None
    path = csv("label,subpopulation,split,net/0,majority,2,0/1,,1,0/1,minority,2,1")
    zoo = import_predictions(ImportedPredictions(predictions=path))
    assert zoo.predicted.tolist() == [[0, 1]] and zoo.validation.predicted.tolist() == [[0]]


def test_two_subpopulations_keep_the_users_words(npz):
    assert npz().own_names == {"majority": "a", "minority": "b"}
    assert npz(subpopulation=[*"aaabc", ""]).own_names == {}
    assert npz(subpopulation=["Majority"] * 3 + ["minority"] * 3).own_names == {}


def test_probabilities_and_logits_are_judged_for_each_model(npz):
    mixed = LOGITS.astype(float)
    mixed[1] = softmax(mixed[1], axis=1)
    logits = npz(logits=mixed).logits
    assert np.allclose(softmax(logits, axis=2), softmax(LOGITS.astype(float), axis=2))


@pytest.mark.parametrize("shape", [(4, 6), (4, 6, 1)])
def test_one_probability_or_logit_a_row(npz, shape):
    z = LOGITS[:, :, 0].astype(float)
    single = np.concatenate([expit(z[:2]), z[2:]]).reshape(shape)
    zoo = npz(logits=single, label=[0, 1, 1, 0, 1, -1])
    assert np.allclose(softmax(zoo.logits, axis=2)[..., 1], expit(z), atol=1e-6) and not zoo.hard


def test_a_predicted_value_that_is_never_a_label_gets_a_notice(npz, notices):
    zoo = npz(logits=[[0, 1, 2, 0, 7, 1]] * 2)
    assert "predict '7'" in notices() and (zoo.predicted == zoo.label).sum() == 8


def test_labels_counted_from_one_beside_predictions_from_zero_are_refused(npz):
    with pytest.raises(InputError, match=r"class indices.*`classes`"):
        npz(logits=[[0, 1, 2, 0, 1, 1]], label=[1, 2, 3, 1, 2, 3])


@pytest.mark.parametrize(
    "keys", [{}, {"majority": "y & u"}, {"train_shares": {"majority": 0.75, "minority": 0.25}}]
)
def test_our_own_file_imports_whole(tmp_path, keys):
    made = zoo_from_arrays(
        LOGITS,
        [0, 1, 2, 0, 1, -1],
        attribute={"site": list("yyxxyx"), "sex": list("uuvvuv")},
        split=["test"] * 3 + ["val"] * 2 + ["test"],
        sample=list("abcdef"),
        cluster=list("aabbcc"),
        run=list("rrss"),
        settings={"validation_loss": [1, 2, 3, 4]},
        train_shares={"y & u": 3, "x & v": 1},
    )
    replace(made, unfinished=2, train_size=9, caveats=np.array(["Two precisions."])).save(
        tmp_path / "ours.npz"
    )
    again = import_predictions(ImportedPredictions(predictions=tmp_path / "ours.npz", **keys))
    np.testing.assert_equal(again.arrays(), Zoo.load(tmp_path / "ours.npz").arrays())
    assert again.own_names["minority"] == "x & v" and again.validation.attributes["sex"].tolist() == [
        "v",
        "u",
    ]


def test_a_limit_speaks_of_what_passed_it():
    with pytest.raises(InputError, match=r"^20,001 models pass the limit of 20,000\. Use fewer\.$"):
        zoo_from_arrays(np.zeros((20_001, 2), int), [0, 1], ["majority", "minority"])
