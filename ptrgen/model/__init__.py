"""The pointer-generator of See, Liu and Manning (2017), "Get To The Point", in plain torch.

Start at `PointerGenerator.forward` in network.py, which calls everything else in order.
Equation numbers are the paper's. Its context h*_t is our c_t, and its coverage c^t is our cov_t.
In shapes, `source` counts source positions and `steps` counts output steps.
"""
