"""The CPU settings of an entry script."""

import os
from types import SimpleNamespace

import mindspore as ms

from torch2ms.support import tuning


def settings_after_tuning(monkeypatch, device, **environment):
    calls = []
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr(ms, "get_current_device", lambda: SimpleNamespace(device_target=device))
    monkeypatch.setattr(ms.runtime, "launch_blocking", lambda: calls.append("blocking"))
    tuning.tune_cpu()
    return environment, calls


def test_on_a_cpu(monkeypatch):
    assert settings_after_tuning(monkeypatch, "CPU") == ({"ONEDNN_MAX_CPU_ISA": "AVX2"}, ["blocking"])


def test_the_users_own_setting_stays(monkeypatch):
    assert settings_after_tuning(monkeypatch, "CPU", ONEDNN_MAX_CPU_ISA="ALL")[0] == {"ONEDNN_MAX_CPU_ISA": "ALL"}


def test_other_devices_are_left_alone(monkeypatch):
    assert settings_after_tuning(monkeypatch, "Ascend") == ({}, [])
