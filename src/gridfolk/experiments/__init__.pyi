from .config.overrides import apply_override as apply_override, parse_overrides as parse_overrides
from .config.raw import read_raw_config as read_raw_config
from .equilibrium.check import check_equilibrium as check_equilibrium, check_policies as check_policies
from .evaluation.evaluate import (
    evaluate_finally as evaluate_finally,
    notes_on_gaps as notes_on_gaps,
    save_dense_log as save_dense_log,
)
from .reports.crossplay import crossplay as crossplay
from .reports.page import number as number
from .reports.reports import report as report, write_report as write_report
from .runs.folder import RunFolder as RunFolder
from .runs.opponents import evaluate as evaluate, load_policies as load_policies
from .runs.policy import Policy as Policy, load_env as load_env, load_policy as load_policy
from .runs.recording import record as record, record_episodes as record_episodes
from .suites.chemistry import run_chemistry_experiments as run_chemistry_experiments
from .sweeps.grid import expand as expand
from .sweeps.sweeps import Outcome as Outcome, run_jobs as run_jobs, sweep as sweep
from .tools.keyboard import Game as Game
from .tools.listing import describe as describe, everything as everything
from .tools.speed import measure_sizes as measure_sizes
from .training.loop import Watchers as Watchers
from .training.train import (
    default_folder as default_folder,
    resolve_for_folder as resolve_for_folder,
    train as train,
    train_experiment as train_experiment,
)
