"""Users' code: loading it, the registries of its names, and the one runner for every kind of plug-in."""

from gridfolk.plugins.compiler import (
    OUR_BUG,
    Derived,
    Entries,
    Entry,
    Field,
    Holders,
    ObjectMap,
    Program,
    Unrolled,
    checking_every_call,
    map_view,
    refuse,
)
from gridfolk.plugins.errors import (
    ContractError,
    Method,
    class_error,
    contract_error,
    failure,
    not_finite,
    running,
)
from gridfolk.plugins.loading import load_plugin
from gridfolk.plugins.overrides import functions_of, names_in, refuse_ignored_overrides
from gridfolk.plugins.params import read_params, screen_params, unknown_params
from gridfolk.plugins.registry import Registry, import_object, load_entry_points, record_entry
from gridfolk.plugins.runner import (
    PluginPass,
    agent_columns,
    build_plugin,
    checked_numbers,
    has_batch_method,
    is_thread_safe,
    stands_for,
)
from gridfolk.plugins.sources import module_files, read_sources
from gridfolk.plugins.state import SharedState, capture_attributes, restore_attributes
