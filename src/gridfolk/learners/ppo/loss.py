"""PPO's loss: the clipped surrogate objective, the critic's squared error, and an entropy bonus."""

import torch
from torch import Tensor

from gridfolk.learners.models.network import MASKED
from gridfolk.learners.ppo.settings import PpoSettings

_METRICS = ("policy_loss", "value_loss", "entropy", "kl", "clip_fraction")


def ppo_loss(
    logits: Tensor,
    value: Tensor,
    batch: dict[str, Tensor],
    heads: tuple[int, ...],
    settings: PpoSettings,
    entropy_coef: float,
) -> tuple[Tensor, dict[str, float]]:
    """The mean over a minibatch's counted samples, and the metrics to log."""
    log_prob, entropy = log_prob_and_entropy(logits, batch.get("mask"), batch["actions"], heads)
    log_ratio = log_prob - batch["log_prob"]
    ratio, advantage = log_ratio.exp(), batch["advantage"]
    clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
    surrogate = torch.minimum(ratio * advantage, clipped * advantage)
    terms = torch.stack([-surrogate, (value - batch["target"]).square(), entropy]).flatten(1)
    weight = (batch["counted"] / batch["counted"].sum().clamp(min=1)).flatten()
    policy_loss, value_loss, mean_entropy = means = (terms * weight).sum(1)
    loss = policy_loss + settings.value_coef * value_loss - entropy_coef * mean_entropy
    with torch.no_grad():
        drift = torch.stack([ratio - 1 - log_ratio, (ratio - 1).abs() > settings.clip]).flatten(1)
        metrics = [*means.tolist(), *(drift * weight).sum(1).tolist()]
    return loss, dict(zip(_METRICS, metrics, strict=True))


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
    for head, head_scores in enumerate(scores.split(list(heads))):
        log_probs = head_scores.log_softmax(0)
        log_prob = log_prob + log_probs.gather(0, taken[head, None])[0]
        entropy = entropy - (log_probs.exp() * log_probs).sum(0)
    return log_prob.view(logits.shape[:-1]), entropy.view(logits.shape[:-1])
