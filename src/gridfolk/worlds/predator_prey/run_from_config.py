"""PPAGE's three functions that go from a config folder to an env."""

from gridfolk.compat import (
    build_agents as build_agents,
    build_environment as build_environment,
    load_all_configs as load_all_configs,
)
