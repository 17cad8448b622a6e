"""Label smoothing for the SL policy.

keima run runs/smoothed --set sl_policy.loss=own_loss:smoothed
"""

import torch.nn.functional as F
from torch import Tensor


def smoothed(outputs: dict[str, Tensor], batch: dict[str, Tensor], *, share: float = 0.1) -> Tensor:
    return F.cross_entropy(outputs["policy"], batch["moves"], label_smoothing=share)
