import json
from collections import Counter

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from moonshape.base.errors import InputError
from moonshape.config.load import load, merged
from moonshape.config.studies import ImageStudy
from moonshape.formats.task import Task
from moonshape.planning import requests
from moonshape.planning.budget import keeping_jobs
from moonshape.planning.orders import Orders
from moonshape.planning.plan import plan
from support import ROOT, digits_study, snakemake


def study_with(**changes):
    config = load({"run": "birds", "studies": {"birds": merged(digits_study(), changes)}})
    return Orders(config).study("birds")


def overlay(name):
    return yaml.safe_load((ROOT / "studies" / name).read_text())


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"imagesize": 3}, ["'imagesize'", "Did you mean 'image_size'?"]),
        ({"grid": {"epoch": [1]}}, ["grid", "'epoch'", "Did you mean 'epochs'?"]),
        (
            {"grid": {"architecture": ["resnet18", "resnt50"]}},
            ["grid.architecture", "Did you mean 'resnet50'?"],
        ),
        ({"grid": {"architecture": "resnet18.tv_1k"}}, ["Did you mean 'resnet18.tv_in1k'?"]),
        ({"grid": {"algorithm": "group_dro"}}, ["grid.algorithm", "Did you mean 'groupdro'?"]),
        ({"grid": {"algorithm": "absent:Mine"}}, ["grid.algorithm", "'absent:Mine' cannot be loaded"]),
        ({"grid": {"algorithm": "json:dumps"}}, ["no subclass of moonshape.Algorithm"]),
        ({"grid": {"penalty": [1]}}, ["penalty", "no algorithm 'erm' with that hyperparameter"]),
        ({"grid": {"algorithm": "irm", "penalty": {"vrex": 1}}}, ["no algorithm 'vrex'"]),
        ({"grid": {"algorithm": "jtt", "first_steps": 1.5}}, ["first_steps", "1.5 is no whole number"]),
        ({"grid": {"algorithm": "jtt", "upweigth": 5}}, ["Did you mean 'upweight'?"]),
        ({"grid": {"algorithm": "jtt", "upweight": "much"}}, ["upweight", "number"]),
        ({"grid": {"frozen": True, "draws": 2, "lr": None}}, ["give heads an 'lr'"]),
        ({"device": "gpu"}, ["device", "auto, cpu, cuda"]),
        ({"target": "absent"}, ["target", "absent does not exist"]),
        ({"grid": {"lr": ["fast"]}}, ["grid.lr", "number", "'fast'"]),
        ({"grid": {"lr": [-1]}}, ["grid.lr", "greater than 0"]),
        ({"grid": {"lr": [True]}}, ["grid.lr", "True"]),
        ({"grid": {"epochs": []}}, ["grid.epochs", "at least 1"]),
        ({"grid": {"steps": [5]}}, ["'steps' takes the place of 'epochs'"]),
        ({"grid": {"seed": list(range(10_001))}}, ["limit of 10,000 runs"]),
        ({"grid": {"draws": 10**12, "lr": None}}, ["limit"]),
        ({"grid": {"architecture": "resnet32ts_x"}}, ["Did you mean 'resnet32ts'?"]),
        ({"augment": "mid"}, ["augment", "Did you mean 'mild'?"]),
        ({"dataset": "digit"}, ["dataset", "Did you mean 'digits'?"]),
        ({"dataset": None, "datset": "digits"}, ["Did you mean 'dataset'?"]),
        ({"images": "birds.csv"}, ["exactly one of"]),
        ({"dataset": None, "images": "absent.csv"}, ["images", "absent.csv does not exist"]),
        ({"lr_scale": {"heads": 1}}, ["lr_scale", "Did you mean 'head'?"]),
        ({"lr": [0.1]}, ["'lr'", "under 'grid'"]),
        ({"weights": {"resnet18": "model.pth"}}, ["model.pth", ".safetensors"]),
    ],
)
def test_a_mistake_gets_one_line_with_the_study_the_key_and_a_choice(changes, words):
    with pytest.raises(InputError) as error:
        study_with(**changes)
    assert "\n" not in str(error.value)
    assert all(word in str(error.value) for word in ["study 'birds'", *words]), error.value


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"run": ["bird"]}, "Did you mean 'birds'"),
        ({"runs": ["birds"]}, "Did you mean 'run'"),
        ({"studies": {"a/b": digits_study()}}, "a name has"),
        ({"studies": {"Birds": digits_study()}}, "defined twice"),
        ({"figures": {"one": {"kind": "moon", "studies": "bird"}}}, "Did you mean 'birds'"),
    ],
)
def test_mistakes_outside_a_study(config, message):
    with pytest.raises(InputError, match=message):
        load(merged({"run": "birds", "studies": {"birds": digits_study()}}, config))


def test_the_command_line_shows_no_traceback(tmp_path):
    output = snakemake(tmp_path, "-n", "--config", "studies={digits-control: {augmnt: none}}", fails=True)
    assert output.strip().endswith("study 'digits-control': unknown key 'augmnt'. Did you mean 'augment'?")
    assert "Traceback" not in output


def test_1e_3_is_a_number_in_a_file_and_on_the_command_line(tmp_path):
    assert study_with(grid=yaml.safe_load("lr: [1e-3, 0.001]")).grid.lr == [0.001]
    changes = "studies={digits-control: {runs_per_job: 1, grid: {lr: [2e-3]}}}"
    output = snakemake(tmp_path, "-n", "--config", changes)
    assert "digits-control/jobs/test_resnet-scratch-lr0.002-bs16-seed0.json" in output
    assert "digits-spurious/jobs/test_resnet-scratch-lr0.002" not in output  # it shares a YAML anchor


@given(st.lists(st.floats(1e-9, 10), min_size=1, max_size=6, unique=True), st.integers(1, 9), st.booleans())
def test_each_run_is_in_one_job_and_packing_changes_no_run(rates, runs_per_job, separate):
    keys = {"grid": {"lr": rates, "batch_size": [4, 8]}, "separate_durations": separate}
    packed, single = plan(study_with(**keys, runs_per_job=runs_per_job)), plan(study_with(**keys))
    assert packed.tasks == single.tasks
    assert len(packed.tasks) == len(rates) * (4 if separate else 2)
    assert sorted(task.name for tasks in packed.jobs.values() for task in tasks) == sorted(packed.tasks)
    assert all(len(tasks) <= runs_per_job for tasks in packed.jobs.values())
    assert all(
        Task.from_dict(json.loads(json.dumps(task.as_dict()))) == task for task in packed.tasks.values()
    )


def test_separate_durations_train_from_their_own_seeds():
    first, second = plan(study_with(separate_durations=True)).tasks.values()
    assert (first.durations, second.durations) == ((1,), (2,))
    assert first.run.random("weights").random() != second.run.random("weights").random()


def test_rates_are_scaled_only_for_fine_tuning():
    study = study_with(lr_scale={"backbone": 0.01, "head": 0.1}, grid={"pretrained": [True, False]})
    assert [(t.run.backbone_lr, t.run.head_lr) for t in plan(study).tasks.values()] == [
        (1e-4, 1e-3),
        (0.01, 0.01),
    ]


def test_draws_start_at_domainbeds_defaults_and_stay_in_its_ranges():
    runs = [
        task.run for task in plan(load(overlay("paper.yaml")).studies["metashift-algorithms"]).tasks.values()
    ]
    ranges = {"irm": (100, 0.1, 1e5), "vrex": (10, 0.1, 1e5), "groupdro": (0.01, 1e-3, 0.1)}
    assert len(set(runs)) == 80
    for algorithm, (default, low, high) in ranges.items():
        first, *drawn = (run for run in runs if run.algorithm == algorithm)
        assert (first.head_lr, first.weight_decay, first.batch_size) == (5e-5, 0, 32)
        assert first.identity()["penalty"] == default
        assert first.identity().get("anneal_steps") == (None if algorithm == "groupdro" else 500)
        for run in drawn:
            assert 1e-5 <= run.head_lr <= 10**-3.5
            assert 1e-6 <= run.weight_decay <= 1e-2
            assert 8 <= run.batch_size <= 45
            assert low <= run.identity()["penalty"] <= high


def test_the_paper_holds_the_simulations_overlay():
    paper, simulation = overlay("paper.yaml"), overlay("simulation.yaml")
    assert set(simulation["run"]) <= set(paper["run"])
    for key in ("studies", "figures"):
        assert simulation[key].items() <= paper[key].items()


def test_requests_grow_with_the_job_and_on_retry():
    tasks = list(plan(study_with(image_size=224, grid={"lr": [0.1, 0.2], "epochs": 25})).tasks.values())

    def minutes(tasks, gpu, attempt):
        return requests.minutes(sum(requests.shown_pixels(task, 5000) for task in tasks), gpu, attempt)

    for request in (minutes, requests.training_megabytes):
        assert request(tasks[:1], True, 1) < request(tasks, True, 1) < request(tasks, True, 2)
    assert minutes(tasks, False, 1) > minutes(tasks, True, 1)


def test_a_study_without_a_grid_is_the_quick_zoo_and_an_empty_grid_the_old_default():
    quick, old = (plan(ImageStudy(images="anywhere", **keys)) for keys in ({}, {"grid": {}}))
    assert (len(quick.backbones), quick.jobs) == (3, {})
    assert sum(len(task.durations) for task in quick.heads()) == 480
    assert {task.run.algorithm for task in quick.heads(with_attributes=False)} == {"erm"}
    assert (old.backbones, len(old.jobs), len(old.networks)) == ({}, 12, 2)
    assert "resnet18.tv_in1k-lr0.003-bs16-seed0" in old.tasks
    assert "frozen" not in old.columns()


def test_hyperparameters_and_weight_decay_are_axes_of_the_algorithms_that_have_them():
    grid = {"algorithm": ["erm", "irm", "groupdro"], "penalty": {"irm": [1, 10]}, "anneal_steps": 7}
    runs = plan(study_with(grid=grid | {"weight_decay": [0, "1e-2"]}))
    found = [
        {key: task.run.identity().get(key) for key in ("penalty", "anneal_steps")}
        for task in runs.tasks.values()
    ]
    assert [tuple(keys.values()) for keys in found[:7]] == [(None, None)] * 2 + [(1, 7), (10, 7)] * 2 + [
        (0.01, None)
    ]
    name = "test_resnet-scratch-irm-lr0.01-bs16-wd0.01-anneal_steps7-penalty10.0-seed0"
    assert (runs.tasks[name].run.weight_decay, runs.settings[name]["penalty"]) == (0.01, 10)
    assert [point["sampler"] for point in runs.settings.values()] == ["shuffled"] * 2 + ["balanced"] * 6


def test_a_jobs_order_survives_its_trip_through_json():
    grid = {"frozen": [True, False], "algorithm": "irm", "penalty": [2], "lr": [0.1]}
    orders = Orders(load({"run": "s", "studies": {"s": merged(digits_study(), {"grid": grid})}}))
    assert plan(ImageStudy(**orders.of("gather", {"study": "s"})["settings"]["study"])) == orders.plans["s"]


def test_weights_are_kept_until_the_budget_is_full():
    """Ten seeds of the default whole networks have 240 models of 10 MB, and as many of 47 MB."""

    def kept(grid, **keys):
        orders = Orders(load({"run": "s", "studies": {"s": {"images": __file__, "grid": grid, **keys}}}))
        return Counter(job.split("-")[0][:6] + "-dfr" * ("dfr" in job) for job in keeping_jobs(orders, "s"))

    seeds = {"seed": list(range(10))}
    assert kept(seeds) == {"mobile": 60, "resnet": 60}
    assert kept(seeds, keep_gb=5) == {"mobile": 60, "resnet": (5000 - 2400) // (4 * 47)}
    assert kept({}, keep_gb=0) == {}
    assert kept({"algorithm": ["erm", "dfr"]}, keep_gb=0) == {"mobile": 6, "resnet": 6}
