"""Training, run folders and evaluation."""

from gridfolk.experiments._policy import Policy, load_env, load_policy
from gridfolk.experiments._training import train

__all__ = ["Policy", "load_env", "load_policy", "train"]
