"""The registry of worlds, plug-in loading, and `Batch`, which joins a world, rewards and monitors."""

from gridfolk.assembly.batch import Batch, make_batch
from gridfolk.assembly.python_passes import STEPS_WORTH_COMPILING, PythonPasses
from gridfolk.assembly.registry import canonical_id, list_worlds, make_world, register_world, world_class
from gridfolk.assembly.snapshots import describe_settings
from gridfolk.assembly.step import ByGroup, Percept, Step
