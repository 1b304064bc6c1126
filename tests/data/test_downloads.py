"""Downloads, from servers on the loopback address."""

import hashlib
import os
import pickle
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pooch
import pytest
from huggingface_hub import constants

import miniatures
from moonshape.base.errors import InputError
from moonshape.datasets import PUBLISHED, fetch, read_dataset
from moonshape.datasets.remote_files import HubFile, WebFile

TOKEN = "hf_made_up_for_this_test"
FETCH = """
import pickle, sys
from moonshape.datasets import fetch
try:
    print(fetch(*pickle.load(sys.stdin.buffer)))
except ValueError as error:
    print(error)
"""


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@contextmanager
def serving(replies):
    """`replies` gives each path its (status, body, announced length), in turn; the last one repeats."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.path, self.headers["Authorization"]))
            queue = replies.get(self.path, [(404, b"", 0)])
            status, body, length = queue.pop(0) if len(queue) > 1 else queue[0]
            self.send_response(status)
            self.send_header("ETag", f'"{sha256(body)}"')
            self.send_header("X-Repo-Commit", self.path.partition("/resolve/")[2][:40])
            if length is not None:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield SimpleNamespace(address=f"http://127.0.0.1:{http.server_port}", requests=requests)
        finally:
            http.shutdown()


def whole(body):
    return 200, body, len(body)


def archived(root, kind):
    return Path(shutil.make_archive(root.parent / "copy", kind, root.parent, root.name)).read_bytes()


def from_urls(*urls, sha256=None):
    origins = [[WebFile(name="birds.tar.gz", url=url, sha256=sha256)] for url in urls]
    return replace(PUBLISHED["waterbirds"], origins=origins)


@pytest.fixture(autouse=True)
def _local(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda _: None))


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return archived(miniatures.waterbirds(tmp_path_factory.mktemp("served"), 2), "gztar")


@pytest.mark.parametrize(
    ("reply", "checksum", "cause"),
    [
        (lambda good: (404, b"", 0), None, "404"),
        (lambda good: whole(b""), None, "empty"),
        (lambda good: (200, b"\n<!DOCTYPE html>Quota exceeded", None), None, "a web page"),
        (lambda good: (200, good[:2000], len(good)), None, "IncompleteRead"),
        (lambda good: (200, good[:2000], None), None, "cut off"),
        (lambda good: whole(good[:-8] + bytes(4) + good[-4:]), None, "damaged"),  # gzip's own checksum
        (whole, "0" * 64, "SHA256"),
    ],
)
def test_a_bad_download_leaves_nothing_and_says_what_to_do(good, tmp_path, reply, checksum, cause):
    with (
        serving({"/": [reply(good)]}) as web,
        pytest.raises(InputError, match=f"failed: .*{cause}") as failure,
    ):
        fetch(from_urls(web.address, sha256=checksum), tmp_path)
    assert PUBLISHED["waterbirds"].page in str(failure.value) and f"put it in {tmp_path}" in str(
        failure.value
    )
    assert not list(tmp_path.iterdir())


def test_a_download_shows_progress_tries_again_then_elsewhere_and_happens_once(good, tmp_path, capfd):
    with serving({"/flaky": [(503, b"", 0), (200, good[:2000], len(good)), whole(good)]}) as web:
        dataset = from_urls(f"{web.address}/gone", f"{web.address}/flaky", sha256=sha256(good))
        assert fetch(dataset, tmp_path) == f"{web.address}/flaky"
        assert fetch(dataset, tmp_path) == "a copy in the folder"
    assert [path for path, _ in web.requests] == ["/gone"] * 3 + ["/flaky"] * 3
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [good]
    assert "100%" in capfd.readouterr().err


def test_the_authors_officehome_is_kept_though_it_differs_from_the_mirror_s(tmp_path):
    content = archived(miniatures.officehome(tmp_path / "served", 1), "zip")
    [authors], [mirror] = PUBLISHED["officehome"].origins
    with serving({"/": [whole(content)]}) as web:
        dataset = replace(PUBLISHED["officehome"], origins=[[replace(authors, url=web.address)]])
        assert fetch(dataset, tmp_path / "copy") == web.address
    assert sha256((tmp_path / "copy" / authors.name).read_bytes()) == sha256(content) != mirror.sha256


def test_the_hub_s_settings_are_honoured_and_its_token_goes_nowhere_else(tmp_path):
    root = miniatures.cifar10(tmp_path / "served", 1)
    parquets = {
        file.name: file.read_bytes() for file in miniatures.cifar_parquet(tmp_path / "hub", 1).iterdir()
    }
    on_hub, [toronto] = PUBLISHED["cifar10"].origins
    assert all(isinstance(file, HubFile) for file in on_hub)
    paths = {f"/datasets/uoft-cs/cifar10/resolve/{file.revision}/{file.path}": file.name for file in on_hub}
    pinned = [replace(file, sha256=sha256(parquets[file.name])) for file in on_hub]
    archive = archived(root, "gztar")

    def fetched(folder, files, **settings):  # in a new process: the hub's client reads its settings once
        second = [replace(toronto, url=web.address, sha256=sha256(archive))]
        job = pickle.dumps((replace(PUBLISHED["cifar10"], origins=[files, second]), tmp_path / folder))
        environment = {
            key: value for key, value in os.environ.items() if not key.startswith(("HF_", "TRANSF"))
        }
        environment |= {"HF_ENDPOINT": hub.address, "HF_TOKEN": TOKEN, "HF_HOME": str(tmp_path / "home")}
        run = subprocess.run(
            [sys.executable, "-c", FETCH], input=job, env=environment | settings, capture_output=True
        )
        return run.stdout.decode().strip() or run.stderr.decode()

    with (
        serving({path: [whole(parquets[name])] for path, name in paths.items()}) as hub,
        serving({"/": [whole(archive)]}) as web,
    ):
        assert "HF_HUB_OFFLINE forbids" in fetched("none", pinned, HF_HUB_OFFLINE="1")
        assert not hub.requests and not web.requests
        assert fetched("first", pinned) == "uoft-cs/cifar10 on Hugging Face"
        assert {token for path, token in hub.requests if path in paths} == {f"Bearer {TOKEN}"}
        hub.requests.clear()
        assert fetched("cached", pinned, HF_HUB_OFFLINE="1") == "uoft-cs/cifar10 on Hugging Face"
        assert not hub.requests and not web.requests
        assert fetched("second", on_hub) == web.address  # the miniature lacks the real files' checksums
        assert web.requests == [("/", None)]
    assert [len(read_dataset(PUBLISHED["cifar10"], tmp_path / name)) for name in ("first", "second")] == [
        21,
        21,
    ]
