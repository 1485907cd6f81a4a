"""Faster training on the CPU, where BC-ResNet waits for memory rather than for arithmetic.

Each pass over a feature map is written twice, to one signature: from torch's operations in
`eager.py`, and in C in `kernels.c`, which `native.py` compiles. `layers.py` and `fused_norm.py` put
autograd around whichever is in use.

CP-ResNet and Fast-ResNet-34 keep channels last. `chain.py` hands their 3×3 convolutions to
`winograd.py` and their norms to `batch_norm.py`. Without a compiler, they run as stock layers.
"""
