"""BenchMARL's IPPO, through a task class for any world: python benchmarl_ippo.py [STEPS]"""

import sys
import tempfile

from benchmarl.algorithms import IppoConfig
from benchmarl.environments import TaskClass
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from torchrl.data import Composite

from gridfolk.adapters.torchrl import GridfolkEnv


class GridfolkTask(TaskClass):
    """`name` is a world's id, and `config` holds its options. Observations must be vectors."""

    def get_env_fun(self, num_envs, continuous_actions, seed, device):
        return lambda: GridfolkEnv(self.name, num_envs, seed=seed, device=device, **self.config)

    def supports_continuous_actions(self):
        return False

    def supports_discrete_actions(self):
        return True

    def max_steps(self, env):
        return env.batch.spec.horizon

    def has_render(self, env):
        return False

    def group_map(self, env):
        return env.group_map

    def observation_spec(self, env):
        return only(env, "observation")

    def action_mask_spec(self, env):
        return only(env, "action_mask")

    def action_spec(self, env):
        return env.full_action_spec_unbatched

    def info_spec(self, env):
        return None

    def state_spec(self, env):
        return None

    @staticmethod
    def env_name():
        return "gridfolk"


def only(env, key):
    """The groups' observation specs with that one key, or None if no group has it."""
    specs = env.observation_spec_unbatched.items()
    kept = {group: Composite({key: spec[key]}, shape=spec.shape) for group, spec in specs if key in spec}
    return Composite(kept) if kept else None


def main(steps=200_000):
    config = ExperimentConfig.get_from_yaml()
    config.max_n_frames, config.lr, config.gamma = steps, 2e-3, 0.95
    config.on_policy_n_envs_per_worker, config.on_policy_collected_frames_per_batch = 100, 10_000
    config.on_policy_minibatch_size, config.on_policy_n_minibatch_iters = 1000, 2
    config.evaluation, config.loggers, config.create_json = False, [], False
    task = GridfolkTask("Foraging-8x8-2p-3f-v3", {"observation": "compact"})
    model = MlpConfig.get_from_yaml()
    model.num_cells = [64, 64]
    with tempfile.TemporaryDirectory() as config.save_folder:
        experiment = Experiment(task, IppoConfig.get_from_yaml(), model, 0, config)
        experiment.run()
    print(f"the team's mean return in the last batch: {2 * experiment.mean_return:.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
