"""A config's name stands for its newest run."""

import errno
import os
import pickle

import pytest

import nnrun as api
from nnrun.runs.folder import RunFolder


@pytest.fixture
def two_runs(nnrun, shop, config):
    command = f"train {config()} --set fit.epochs=1 --no-report --json"
    return nnrun(command).run, nnrun(command).run


def test_the_newest_run_does_not_depend_on_where_it_was_made(two_runs):
    older, newer = two_runs
    older.rename(older.with_name("20260302-003000-east"))
    newer = newer.rename(newer.with_name("20260228-233100-west"))
    assert api.load("shop").path == newer


def test_a_damaged_newest_run_is_not_passed_over(two_runs):
    (two_runs[1] / "run.json").write_text("{")
    with pytest.raises(api.InputError, match="damaged"):
        api.load("shop")


def test_a_run_that_has_predicted_can_be_pickled(two_runs, shop):
    run = api.load("shop")
    answers = run.predict(shop)
    assert pickle.loads(pickle.dumps(run)).predict(shop).equals(answers)


def test_a_reader_who_cannot_write_sees_a_live_run_as_running(nnrun, shop, config, monkeypatch):
    run = RunFolder(nnrun(f"train {config()} --set fit.epochs=1 --no-report --json").run)
    run.update(status="running")
    opened = os.open

    def read_only(path, flags, *others, **options):  # file modes would not stop the superuser
        if flags & (os.O_RDWR | os.O_WRONLY):
            raise PermissionError(errno.EACCES, "Permission denied")
        return opened(path, flags, *others, **options)

    with run.held():
        monkeypatch.setattr(os, "open", read_only)
        assert RunFolder(run.path).status == "running"
    assert RunFolder(run.path).status == "interrupted"
