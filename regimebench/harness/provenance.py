"""What a run was done with."""

import json
import platform
import re
import sys
from pathlib import Path

_LIBRARIES = ("regimebench", "numpy", "scipy", "sympy", "numba", "torch", "jax")


def versions() -> str:
    """Those of Python and of the numerical libraries that this process has imported, as JSON."""
    loaded = {name: sys.modules[name] for name in _LIBRARIES if name in sys.modules}
    found = {name: str(getattr(module, "__version__", "")) for name, module in loaded.items()}
    return json.dumps({"python": platform.python_version()} | found)


def _proc_field(file: str, name: str) -> str:
    path = Path("/proc", file)
    match = (
        re.search(rf"^{name}\s*: *(.+)", path.read_text(), re.MULTILINE) if path.exists() else None
    )
    return match[1].strip() if match else ""


def machine() -> str:
    """The system, the processor and any GPU that torch has used. It names no host or user."""
    parts = [f"{platform.system()} {platform.machine()}", _proc_field("cpuinfo", "model name")]
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        parts.append(torch.cuda.get_device_name())
    return ", ".join(filter(None, parts))


def peak_memory_mb() -> float:
    """This process's largest resident size so far."""
    import resource

    # On Linux the portable figure starts from the parent's size. macOS gives it in bytes.
    if kilobytes := _proc_field("self/status", "VmHWM"):
        return int(kilobytes.split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
