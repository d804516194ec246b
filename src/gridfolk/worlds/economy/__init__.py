"""Economies: scenarios and components in the style of AI Economist, with markets, taxes and a planner."""

import sys

from gridfolk.worlds.economy import rewards, social_metrics
from gridfolk.worlds.economy.api.agents import BaseAgent, BasicMobileAgent, BasicPlanner, agent_registry
from gridfolk.worlds.economy.api.component import BaseComponent, component_registry
from gridfolk.worlds.economy.api.entities import (
    Coin,
    Endogenous,
    House,
    Labor,
    Landmark,
    Resource,
    Stone,
    Water,
    Wood,
    endogenous_registry,
    landmark_registry,
    resource_registry,
)
from gridfolk.worlds.economy.api.environment import BaseEnvironment, make_env_instance, scenario_registry
from gridfolk.worlds.economy.api.logs import load_episode_log, save_episode_log
from gridfolk.worlds.economy.api.maps import Maps
from gridfolk.worlds.economy.api.module import random_uniforms
from gridfolk.worlds.economy.api.registry import Registry
from gridfolk.worlds.economy.api.world import World
from gridfolk.worlds.economy.builtin_components.auction import ContinuousDoubleAuction
from gridfolk.worlds.economy.builtin_components.build import Build
from gridfolk.worlds.economy.builtin_components.gather import Gather
from gridfolk.worlds.economy.builtin_components.labor import SimpleLabor
from gridfolk.worlds.economy.builtin_components.redistribution import WealthRedistribution
from gridfolk.worlds.economy.builtin_components.tax import PeriodicBracketTax
from gridfolk.worlds.economy.builtin_components.tax_options import annealed_tax_limit, annealed_tax_mask
from gridfolk.worlds.economy.builtin_scenarios.from_file import LayoutFromFile, SplitLayout
from gridfolk.worlds.economy.builtin_scenarios.one_step import OneStepEconomy
from gridfolk.worlds.economy.builtin_scenarios.uniform import MultiZone, Quadrant, Uniform
from gridfolk.worlds.economy.peer_members import add_peer_members
from gridfolk.worlds.economy.peer_paths import add_peer_paths
from gridfolk.worlds.economy.plots import (
    plot_by_skill,
    plot_equality_and_productivity,
    plot_incomes,
    plot_tax_schedule,
)
from gridfolk.worlds.economy.runtime.layout import FieldSpec, observe_field
from gridfolk.worlds.economy.world import Economy

agents, components, scenarios = agent_registry, component_registry, scenario_registry
resources, landmarks, endogenous = resource_registry, landmark_registry, endogenous_registry

__all__ = [
    "BaseAgent",
    "BaseComponent",
    "BaseEnvironment",
    "BasicMobileAgent",
    "BasicPlanner",
    "Build",
    "Coin",
    "ContinuousDoubleAuction",
    "Economy",
    "Endogenous",
    "FieldSpec",
    "Gather",
    "House",
    "Labor",
    "Landmark",
    "LayoutFromFile",
    "Maps",
    "MultiZone",
    "OneStepEconomy",
    "PeriodicBracketTax",
    "Quadrant",
    "Registry",
    "Resource",
    "SimpleLabor",
    "SplitLayout",
    "Stone",
    "Uniform",
    "Water",
    "WealthRedistribution",
    "Wood",
    "World",
    "agent_registry",
    "agents",
    "annealed_tax_limit",
    "annealed_tax_mask",
    "component_registry",
    "components",
    "endogenous",
    "endogenous_registry",
    "landmark_registry",
    "landmarks",
    "load_episode_log",
    "make_env_instance",
    "observe_field",
    "plot_by_skill",
    "plot_equality_and_productivity",
    "plot_incomes",
    "plot_tax_schedule",
    "random_uniforms",
    "resource_registry",
    "resources",
    "rewards",
    "save_episode_log",
    "scenario_registry",
    "scenarios",
    "social_metrics",
]

add_peer_members()
add_peer_paths(sys.modules[__name__])
