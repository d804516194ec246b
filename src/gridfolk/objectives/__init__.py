"""Goals in linear temporal logic on finite traces (LTLf), for every world."""

from gridfolk.objectives._compiler import compile
from gridfolk.objectives._monitor import Monitor
from gridfolk.objectives._objective import Milestone, Objective, register_objective
from gridfolk.objectives._plugins import register_atom

__all__ = ["Milestone", "Monitor", "Objective", "compile", "register_atom", "register_objective"]
