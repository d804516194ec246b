"""PPO, and the actor-critics that are presets of it."""

from gridfolk.learners._ppo._learner import IppoLearner
from gridfolk.learners._ppo._variants import A2cLearner, A3cLearner, ActorCriticLearner, MappoLearner

__all__ = ["A2cLearner", "A3cLearner", "ActorCriticLearner", "IppoLearner", "MappoLearner"]
