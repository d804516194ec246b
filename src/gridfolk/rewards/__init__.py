"""Rewards that users plug in, for every world."""

from gridfolk.rewards.function import REWARDS, RewardFunction, get_reward_function, register_reward
from gridfolk.rewards.settings import RewardSettings, ShapingTerm
from gridfolk.rewards.stack import RewardStack
from gridfolk.rewards.terms import (
    batch_rewards,
    build_term,
    checked_rewards,
    has_compute_batch,
    reset_method,
    rewarded_agents,
    term_class,
    unread_arguments,
    without_typos,
)

__all__ = ["RewardFunction", "get_reward_function", "register_reward"]
