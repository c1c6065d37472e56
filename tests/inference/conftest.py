import pytest
import torch


@pytest.fixture
def tf32_matmul():
    """Enable TF32 as a user's process might."""
    matmul = torch.backends.cuda.matmul
    previous, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    yield matmul
    matmul.fp32_precision = previous
