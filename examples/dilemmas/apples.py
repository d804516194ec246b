"""An objective's reward takes the place of the world's own. This term pays that beside it."""

from gridfolk import RewardFunction, register_reward


class Apples(RewardFunction):
    def compute(self, env):
        return {agent.agent_name: self.weight * env.reward[agent.idx] for agent in env.agents}


register_reward("apples", Apples)
