"""Real pretrained encoders: how they are found, pinned, run and cached."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import yaml

import nnrun as api
from nnrun import limits
from nnrun.config.loading import load_config
from nnrun.pretrained import cache as vectors
from nnrun.pretrained import hub
from nnrun.pretrained.encoder import Pretrained
from nnrun.training.experiment import portable_settings

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["My card is lost.", "I cannot find my bank card", "Sunny weather for the weekend", "Ω"]


def count(cache):
    with closing(sqlite3.connect(cache / "vectors.sqlite")) as database:
        return database.execute("SELECT count(*) FROM vectors").fetchone()[0]


@pytest.fixture
def runs_of_encoders(monkeypatch):
    calls, run = [], onnxruntime.InferenceSession.run

    def counting(session, outputs, feed):
        calls.extend(feed.get("input_ids", ()))
        return run(session, outputs, feed)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", counting)
    return calls


def test_safetensors_give_what_the_published_onnx_gives():
    ours, theirs = (
        Pretrained.named(name, "text", "").of_texts(TEXTS)[0]
        for name in (MINILM, "Xenova/all-MiniLM-L6-v2")
    )
    assert ours == pytest.approx(theirs, abs=1e-5)
    assert ours[0] @ ours[1] > ours[0] @ ours[2] + 0.4


def test_a_text_gives_the_same_alone_as_in_a_batch(cache):
    encoder, texts = Pretrained.named(MINILM, "text", ""), [f"card number {n}" for n in "abcdef"]
    together = encoder.of_texts(texts)[0]
    (cache / "vectors.sqlite").unlink()
    assert encoder.of_texts(texts[2:3])[0][0] == pytest.approx(together[2], abs=1e-6)


def test_resnet_tells_shapes_apart(nnrun, write, shapes):
    file = write(shapes[:30], preprocess={"image_encoder": "timm/resnet18.a1_in1k"}, linear=1)
    assert nnrun(f"train {file} --no-report --json").json["metrics"]["test"]["accuracy"] == 1


def test_words_that_training_never_saw_and_one_embedding_each(
    nnrun, write, messages, cache, runs_of_encoders
):
    write(messages)
    assert "91 MB, Apache 2.0" in nnrun("init t.csv --target y --output u.yaml").err
    run = nnrun("train u.yaml --set fit.epochs=8 --json").run
    assert len(runs_of_encoders) == count(cache) == len(messages)
    nnrun("check u.yaml --set seed=1")
    assert len(runs_of_encoders) == len(messages)
    asked = ["I want my money back", "the postman lost the box", "cannot sign in"]
    assert api.load(run).predict(asked).prediction.tolist() == ["billing", "delivery", "login"]

    (encoder,) = json.loads((run / "preprocess.json").read_text())["encoders"]
    assert len(encoder["pretrained"]["revision"]) == 40 and encoder["pretrained"]["checksum"]
    nnrun(["export", run, "--format", "onnx", "--output", "out"])
    assert {"encoder.onnx", "tokenizer.json"} <= {
        p.name for p in Path("out/text_encoder").iterdir()
    }


def test_other_languages_get_the_multilingual_encoder(nnrun, write):
    texts = [f"Ich habe die Rechnung {n} nicht bekommen" for n in range(40)]
    write({"text": texts, "y": np.arange(40) % 2})
    nnrun("init t.csv --target y --output u.yaml")
    assert (
        "multilingual" in yaml.safe_load(Path("u.yaml").read_text())["preprocess"]["text_encoder"]
    )


def test_a_folder_serves_until_its_weights_change(nnrun, write, messages):
    shutil.copytree(hub.find(MINILM, None, "").folder, "models/mini")
    file = write(
        messages[:60], preprocess={"text_encoder": "models/mini"}, linear=3, fit={"epochs": 1}
    )
    run = nnrun(f"train {file} --no-report --json").run
    assert "../../../models/mini" in (run / "config.yaml").read_text()
    nnrun(["resume", run, "--epochs", 2, "--no-report"])
    before = portable_settings(load_config(Path(file)))
    with Path("models/mini/model.safetensors").open("r+b") as weights:
        weights.seek(-4, 2)
        weights.write(b"\0\0\0\1")
    assert portable_settings(load_config(Path(file))) != before  # so no trial is reused
    assert "not the weights" in nnrun("predict t --row text=hello", status=2).err


def test_what_cannot_be_an_encoder_is_refused(nnrun, write, messages):
    Path("pickled").mkdir()
    for name in ("config.json", "pytorch_model.bin"):
        Path("pickled", name).write_text("{}")
    for name, words in (("pickled", "safetensors"), ("timm/resnet18.a1_in1k", "encodes no text")):
        refusal = nnrun(f"check {write(messages, preprocess={'text_encoder': name})}", 2).err
        assert words in refusal and "preprocess.text_encoder" in refusal


def test_without_a_network_it_says_what_to_fetch(write, messages, spawn, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    process = spawn(f"train {write(messages, preprocess={'text_encoder': MINILM})}")
    assert f"hf download {MINILM}" in process.communicate()[1] and process.returncode == 2


def test_the_cache_is_bounded_and_may_be_damaged(cache, monkeypatch):
    monkeypatch.setattr(limits, "CACHE_BYTES", 400_000)
    for batch in range(10):
        vectors.store({bytes([batch, n]): np.full(384, batch) for n in range(100)})
    assert 100 <= count(cache) < 300 and vectors.stored([bytes([9, 0])])
    (cache / "vectors.sqlite").write_bytes(b"junk" * 999)
    assert not vectors.stored([b"key"])
    vectors.store({b"key": np.ones(3)})
    assert vectors.stored([b"key"])[b"key"].tolist() == [1, 1, 1]
