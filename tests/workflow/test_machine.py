"""Jobs fit the machine, and ask a cluster for what they need."""

import re
from types import SimpleNamespace

import pytest
import yaml

from moonshape.base.errors import InputError
from moonshape.base.install import ROOT
from moonshape.config.load import load
from moonshape.planning import machine
from moonshape.planning.orders import Orders
from moonshape.planning.resources import Resources
from support import digits_study, snakemake


def test_jobs_get_no_more_cores_or_memory_than_the_machine_has(tmp_path):
    """Each of two jobs declares all the memory, so they must take turns."""
    (tmp_path / "table.csv").write_text("majority,minority\n0.8,0.5\n0.9,0.6")
    studies = {name: {"accuracies": "table.csv"} for name in "ab"}
    targets = [f"results/{name}/imported.csv" for name in studies]
    greedy = ["--set-resources", "accuracies:mem_mb=80000000"]
    output = snakemake(tmp_path, *targets, "-p", "--cores", "999", *greedy, studies=studies)
    assert f"Provided cores: {machine.usable_cores()}" in output
    assert f"mem_mb={machine.usable_megabytes()}" in output
    assert (
        re.findall(r"^(localrule|Finished)", output, re.MULTILINE) == ["localrule", "Finished"] * 3
    )  # with `tables`


def test_a_containers_limits_count(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    unlimited = machine.usable_cores(), machine.usable_megabytes()
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    (tmp_path / "memory.max").write_text("400000000\n")
    assert (machine.usable_cores(), machine.usable_megabytes()) == (1, 300) != unlimited


def needs(on_cluster, device="auto", **profile):
    rule = SimpleNamespace(
        resources={key: SimpleNamespace(value=value) for key, value in ({"gpu": 0} | profile).items()}
    )
    workflow = SimpleNamespace(get_rule=lambda _: rule, remote_exec=on_cluster, local_exec=True)
    study = digits_study(epochs=500) | {"device": device, "image_size": 224}
    return Resources(workflow, Orders(load({"run": "s", "studies": {"s": study}})))


class Wildcards(dict):
    __getattr__ = dict.__getitem__


JOB = Wildcards(study="s", job="test_resnet-scratch-lr0.01-bs16-seed0")


@pytest.mark.parametrize(
    ("on_cluster", "keys", "device"),
    [
        (False, {}, "auto"),
        (False, {"gpu": 1}, "cuda"),  # it takes a seat on any card, not card 0
        (False, {"device": "cuda"}, "cuda"),
        (True, {}, "cpu"),  # a card that the node shows is someone else's
        (True, {"gpu": 1}, "granted"),
        (True, {"gres": "gpu:1"}, "granted"),
        (True, {"slurm_extra": "'--gpus-per-node=a100-80gb:1'"}, "granted"),
        (True, {"gpu": 1, "device": "cpu"}, "cpu"),
    ],
)
def test_the_device_follows_the_setting_and_what_the_cluster_granted(on_cluster, keys, device):
    assert needs(on_cluster, **keys).device(JOB, "train") == device


def test_a_cluster_that_wants_gres_gets_a_gpus_times():
    cpu, gpu, gres = (
        needs(True, **keys).training_minutes(JOB, 1, "train") for keys in ({}, {"gpu": 1}, {"gres": "gpu:1"})
    )
    assert gres == gpu < cpu


def test_a_gpu_model_that_the_plugin_refuses_gets_a_way_out():
    with pytest.raises(InputError, match="--gpus-per-node=a100-80gb:1"):
        needs(True, gpu=1, gpu_model="a100-80gb").device(JOB, "train")


def test_cuda_on_a_cluster_needs_a_profile_that_asks_for_it():
    with pytest.raises(InputError, match="gives the rule 'train' none"):
        needs(True, device="cuda").device(JOB, "train")


@pytest.mark.parametrize("rule", ["train", "score", "embed", "find", "heads", "export"])
def test_the_shipped_profile_serves_every_rule_of_a_study_that_asks_for_cuda(rule):
    given = yaml.safe_load((ROOT / "slurm" / "config.yaml").read_text())["set-resources"].get(rule, {})
    assert needs(True, device="cuda", **given).device(JOB, rule) == ("granted" if given else "cpu")
