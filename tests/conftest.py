import os

import pytest
import torch
from hypothesis import settings

from tests import shape_checks

# isort: split
import ptrgen
from tests.support import VARIANTS, make_tiny_model

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)

# huggingface_hub's HTTP client can raise OverflowError if this timeout is millions of seconds.
# It reads the variable on import, and subprocesses inherit it.
MAX_ETAG_TIMEOUT_SECONDS = 600
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > MAX_ETAG_TIMEOUT_SECONDS:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(MAX_ETAG_TIMEOUT_SECONDS)


@pytest.fixture(autouse=True)
def reset_shape_checks():
    shape_checks.call_counts.clear()


@pytest.fixture(scope="session")
def headlines():
    return ptrgen.load("headlines", device="cpu")


@pytest.fixture(
    scope="session",
    params=VARIANTS.values(),
    ids=VARIANTS,
)
def any_model(request):
    return make_tiny_model(**request.param)


@pytest.fixture(scope="session")
def model():
    return make_tiny_model()
