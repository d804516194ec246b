"""The masked policy over one or several action heads."""

import torch
from torch import Tensor

from gridfolk.learners._networks import MASKED


def log_prob_and_entropy(
    logits: Tensor, mask: Tensor | None, actions: Tensor, heads: tuple[int, ...]
) -> tuple[Tensor, Tensor]:
    """Sums over the heads, of shape (...), for logits and mask (..., choices) and actions (..., heads)."""
    # A softmax over a few adjacent numbers is slow, so put the samples last.
    scores = logits.reshape(-1, logits.shape[-1]).T.contiguous()
    if mask is not None:
        scores = torch.where(mask.reshape(-1, mask.shape[-1]).T.contiguous(), scores, MASKED)
    taken = actions.reshape(-1, len(heads)).T.long()
    log_prob = entropy = scores.new_zeros(())
    for head, own_scores in enumerate(scores.split(list(heads))):
        log_probs = own_scores.log_softmax(0)
        log_prob = log_prob + log_probs.gather(0, taken[head, None])[0]
        entropy = entropy - (log_probs.exp() * log_probs).sum(0)
    return log_prob.view(logits.shape[:-1]), entropy.view(logits.shape[:-1])
