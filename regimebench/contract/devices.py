"""What a `device` setting means, for the generators and the baselines alike."""

import re
from importlib.util import find_spec
from typing import TYPE_CHECKING

from regimebench.contract import UsageError

if TYPE_CHECKING:
    import torch


def torch_device(name: str) -> "torch.device":
    """The PyTorch device of that name. A missing GPU is an error, never a fallback to the CPU."""
    if not re.fullmatch(r"cpu|cuda(:\d+)?", str(name)):
        raise UsageError(f"device must be 'cpu', 'cuda' or 'cuda:N'; got {name!r}.")
    if find_spec("torch") is None:
        raise UsageError(
            "This needs PyTorch, which is not installed. In the regimebench checkout, run: "
            "pip install '.[torch]'"
        )
    import torch

    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UsageError(
            f"device={name!r} was asked for, but PyTorch {torch.__version__} sees "
            f"{torch.cuda.device_count()} CUDA GPUs. Use device='cpu', or a machine with a GPU "
            "and a CUDA build of PyTorch."
        )
    return device
