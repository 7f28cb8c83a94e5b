import os

# Runs the GPU kernels on the CPU. It has to be set before Triton is imported, which PyTorch's optimizers do.
os.environ["TRITON_INTERPRET"] = "1"
