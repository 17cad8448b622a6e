"""The λ-return of TD(λ) (Sutton, 1988), along the sequences of positions in a batch."""

import torch
from torch import Tensor


def lambda_returns(
    predictions: Tensor, finals: Tensor, next_signs: Tensor, decay: float, length: int
) -> Tensor:
    """Return the λ-return of each label of each position, as [position, label].

    A λ-return is a mean of the predictions at later positions of the game and of the label at the
    game's end, weighted by powers of λ (`decay`). `predictions` and `finals` hold those two, also
    as [position, label].

    The rows form sequences of at most `length` positions from one game. `next_signs` is 0 in the
    last row of a sequence. Elsewhere it is 1 if the next row has the same side to move, and -1 if
    not. The last row's return is its final label, which is NaN if unknown.
    """
    later, signs, returns = predictions.detach().roll(-1, 0), next_signs[:, None], finals
    for _ in range(length - 1):
        mixed = later.lerp(returns.roll(-1, 0), decay)
        returns = torch.where(signs == 0, finals, signs * torch.where(mixed.isnan(), later, mixed))
    return returns
