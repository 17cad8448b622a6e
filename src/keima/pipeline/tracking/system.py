"""The CPU and memory use of a stage's machine, named as MLflow's system metrics are."""

import sys

import psutil


def system_metrics() -> dict[str, float]:
    """Return the current use of the CPU, main memory and GPU memory.

    The CPU load is the mean since this thread last called the function.
    """
    memory = psutil.virtual_memory()
    figures = {
        "cpu_utilization_percentage": psutil.cpu_percent(),
        "system_memory_usage_megabytes": memory.used / 1e6,
        "system_memory_usage_percentage": memory.percent,
    }
    if (cuda := sys.modules.get("torch.cuda")) and cuda.is_initialized():
        for device in range(cuda.device_count()):
            figures[f"gpu_{device}_memory_usage_megabytes"] = cuda.memory_reserved(device) / 1e6
    return {f"system/{name}": figure for name, figure in figures.items()}
