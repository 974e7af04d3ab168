"""Threads and memory follow a container's limits, not its host."""

import os

import pytest

from nnrun import limits

V1 = ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us", "memory/memory.limit_in_bytes"]
V2 = ["cpu.max", "memory.max"]


@pytest.mark.parametrize(
    ("files", "contents", "cores", "is_capped"),
    [
        (V2, ["150000 100000", 2**20], 2, True),
        (V2, ["max 100000", "max"], 8, False),
        (V2, ["1600000 100000", "max"], 8, False),
        (V1, [50000, 100000, 2**20], 1, True),
        (V1, [-1, 100000, 2**63 - 4096], 8, False),
        (["job/cpu.max", "job/step/memory.max"], ["300000 100000", 2**20], 3, True),
        (["memory/job/memory.limit_in_bytes"], [2**20], 8, True),
        ([], [], 8, False),
    ],
)
def test_control_groups(tmp_path, monkeypatch, files, contents, cores, is_capped):
    monkeypatch.setattr(limits, "_CGROUP", tmp_path)
    (tmp_path / "own").write_text("4:memory:/job\n0::/job/step\n")
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    unlimited = limits.memory_bytes()
    for name, content in zip(files, contents, strict=True):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert limits.available_cores() == cores
    assert limits.memory_bytes() == (2**20 if is_capped else unlimited)
