"""Private APIs of other libraries that ptrgen depends on. An upstream change must fail here."""

import pytest
import torch

from ptrgen.inference.fast import operators


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="used only if torch has MKL")
def test_private_onednn_operators_compute_linear_layer():
    assert operators._ONEDNN_LINEAR and operators.pack_weight(torch.ones(2, 2)).is_mkldnn
    x, weight, bias = torch.randn(3, 5), torch.randn(4, 5), torch.randn(4)
    with torch.no_grad():
        actual = operators.project(x, operators.pack_weight(weight), bias)
    assert torch.allclose(actual, x @ weight.T + bias, atol=1e-5)
