"""The λ-return of TD(λ) (Sutton, 1988), along the sequences of positions in a batch."""

import torch
from torch import Tensor


def lambda_returns(
    predictions: Tensor, finals: Tensor, next_signs: Tensor, decay: float, length: int
) -> Tensor:
    """Return the λ-returns as [row, label].

    Each is a mean of the later predictions and the final label, weighted by powers of λ (`decay`).
    A sequence has at most `length` rows. Its last row keeps the final label, which is NaN if
    unknown.
    """
    later, signs, returns = predictions.detach().roll(-1, 0), next_signs[:, None], finals
    for _ in range(length - 1):
        mixed = later.lerp(returns.roll(-1, 0), decay)
        returns = torch.where(signs == 0, finals, signs * torch.where(mixed.isnan(), later, mixed))
    return returns
