"""The OpenMP wait defaults. Each test needs a new process, because OpenMP reads them once."""

import json
import os
import subprocess
import sys

import pytest

WAIT_VARIABLES = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME")
DEFAULTS = {"GOMP_SPINCOUNT": "300", "KMP_BLOCKTIME": "0"}
# Prints the CPU milliseconds that the process uses while it sleeps after a parallel operator.
MEASURE_SPIN_TIME = """
import time
torch.set_num_threads(2)
values, spin_times = torch.ones(200_000), []
for _ in range(20):
    values.add_(1)
    start = time.process_time()
    time.sleep(0.02)
    spin_times.append(time.process_time() - start)
print(1000 * sorted(spin_times)[10])
"""


def run_python(code, variables):
    excluded = (*WAIT_VARIABLES, "OMP_NUM_THREADS")
    environment = {key: value for key, value in os.environ.items() if key not in excluded}
    command = [sys.executable, "-c", code]
    return json.loads(subprocess.check_output(command, env=environment | variables))


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, DEFAULTS),
        ({"OMP_WAIT_POLICY": "ACTIVE"}, {"OMP_WAIT_POLICY": "ACTIVE"}),
        ({"GOMP_SPINCOUNT": "5"}, DEFAULTS | {"GOMP_SPINCOUNT": "5"}),
        ({"KMP_BLOCKTIME": "50"}, DEFAULTS | {"KMP_BLOCKTIME": "50"}),
    ],
)
def test_import_sets_defaults_without_overriding_user_settings(variables, expected):
    environment = run_python(
        "import json, os, ptrgen; print(json.dumps({**os.environ}))", variables
    )
    assert {key: environment[key] for key in WAIT_VARIABLES if key in environment} == expected


@pytest.mark.skipif(sys.platform != "linux", reason="requires GNU OpenMP")
@pytest.mark.skipif(os.process_cpu_count() < 2, reason="OpenMP does not spin on one CPU")
@pytest.mark.parametrize(
    ("imports", "variables", "expect_spinning"),
    [
        ("ptrgen, torch", {}, False),
        ("torch, ptrgen", {}, False),
        ("torch, ptrgen", {"OMP_WAIT_POLICY": "ACTIVE"}, True),
    ],
)
def test_idle_threads_spin_only_if_user_requests_it(imports, variables, expect_spinning):
    spin_ms = run_python(f"import {imports}\n{MEASURE_SPIN_TIME}", variables)
    assert (spin_ms > 1) == expect_spinning, spin_ms
