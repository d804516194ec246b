"""Whatever plays: scripted policies, pools, and who sits in which seat of each world."""

from gridfolk.policies.policy import Explanation, Player, Policy
from gridfolk.policies.scripted import (
    POLICIES,
    RESERVED_NAMES,
    Script,
    ScriptedPolicy,
    register_policy,
    scripted_class,
)
from gridfolk.policies.seats import Member, PolicyMap, Seat, Seating

__all__ = ["ScriptedPolicy", "register_policy"]
