"""What a stage uses of its machine, under the names of MLflow's system metrics."""

import sys

import psutil


def system_metrics() -> dict[str, float]:
    """The processors' load is the mean since this thread's last call."""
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
