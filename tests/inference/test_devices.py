import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace

import pytest
import torch

import ptrgen
from ptrgen.inference import device as devices
from ptrgen.inference.device import select_device
from ptrgen.inference.engine import Origin, with_inference_context


def test_unavailable_device_is_rejected():
    with pytest.raises(ptrgen.InputError, match=r"no device 'cuda:99'.*cpu"):
        select_device("cuda:99")


def test_mps_serves_one_thread_at_a_time_and_a_server_prefers_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert [select_device(auto_selects_mps=allowed).type for allowed in (True, False)] == [
        "mps",
        "cpu",
    ]
    active, concurrency = [], []

    @with_inference_context
    def run_job(_):
        active.append(1)
        time.sleep(0.01)
        concurrency.append(len(active))
        active.pop()

    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                run_job,
                [SimpleNamespace(device=torch.device("mps"), network=None, origin=Origin())] * 8,
            )
        )
    assert set(concurrency) == {1}


def test_use_single_thread_restores_the_thread_count(monkeypatch):
    thread_counts = []
    monkeypatch.setattr(torch, "set_num_threads", thread_counts.append)
    monkeypatch.setattr(torch, "get_num_threads", lambda: thread_counts[-1] if thread_counts else 8)
    monkeypatch.setattr(
        devices, "_get_default_thread_count", cache(devices._get_default_thread_count.__wrapped__)
    )
    with pytest.raises(ptrgen.InputError), devices.use_single_thread():
        raise ptrgen.InputError
    torch.set_num_threads(1)  # what a thread sees that started in the meantime
    with devices.use_single_thread():
        pass
    assert thread_counts == [1, 8, 1, 1, 8]


def test_full_precision_is_restored_when_the_last_caller_exits(tf32_matmul):
    matmul, cuda = tf32_matmul, torch.device("cuda")
    with devices.use_full_precision(cuda):
        with devices.use_full_precision(cuda):
            pass
        assert matmul.fp32_precision == torch.backends.cudnn.rnn.fp32_precision == "ieee"
    assert matmul.fp32_precision == "tf32"
