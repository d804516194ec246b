"""A single predator-prey env, made of ordinary Python objects."""

from gridfolk.worlds.predator_prey.core.agent import Agent
from gridfolk.worlds.predator_prey.core.gridworld import GridWorldEnv

__all__ = ["Agent", "GridWorldEnv"]
