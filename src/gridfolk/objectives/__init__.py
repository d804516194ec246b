"""Goals in linear temporal logic on finite traces (LTLf), for every world."""

from gridfolk.objectives.atoms import PLUGIN_ATOMS, PluginAtom, atom_names, register_atom
from gridfolk.objectives.binding import BoundObjective, bind_objective
from gridfolk.objectives.compiler import compile
from gridfolk.objectives.labels import LabelHistory
from gridfolk.objectives.monitor import UNDECIDED, Monitor
from gridfolk.objectives.objective import OBJECTIVES, Milestone, Objective, register_objective
from gridfolk.objectives.settings import ObjectiveSettings

__all__ = ["Milestone", "Monitor", "Objective", "compile", "register_atom", "register_objective"]
