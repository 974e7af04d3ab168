"""An engine that dies says why."""

import pytest


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("raise AttributeError('no _tf_api_names')", "AttributeError: no _tf_api_names"),
        ("import a_library_that_is_absent", "No module named 'a_library_that_is_absent'"),
        ("import os, signal; os.kill(os.getpid(), signal.SIGILL)", "Illegal instruction"),
        ("import os, signal; os.kill(os.getpid(), signal.SIGKILL)", "lack of memory"),
    ],
)
def test_a_tensorflow_that_does_not_load(
    spawn, shop, config, tmp_path, monkeypatch, source, expected
):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/tensorflow.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "broken"))
    process = spawn(f"train {config()}")
    message = process.communicate()[1]
    assert process.returncode == 1
    assert expected in message
    assert ("memory" in message) == ("SIGKILL" in source)
