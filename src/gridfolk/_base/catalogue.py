"""The built-in worlds' ids, and by string the classes behind them, so that listing them imports none."""

FORAGING = "gridfolk.worlds.foraging:Foraging"
WAREHOUSE = "gridfolk.worlds.warehouse:Warehouse"
_CHEMISTRY = "gridfolk.worlds.chemistry:Chemistry"
ECONOMY = "gridfolk.worlds.economy:Economy"
_SUBSTRATES = (
    "two_metabolic_cycles",
    "two_metabolic_cycles_with_distractors",
    "three_metabolic_cycles",
    "three_metabolic_cycles_with_plentiful_distractors",
)
_WOOD_AND_STONE = ("layout_from_file", "split_layout", "uniform", "multi_zone", "quadrant")
_PUBLISHED_FORAGING = (
    "8x8-2p-3f",
    "8x8-2p-2f-coop",
    "2s-8x8-2p-2f-coop",
    "10x10-3p-3f",
    "2s-10x10-3p-3f",
    "15x15-3p-5f",
    "15x15-4p-3f",
    "15x15-4p-5f",
)

FORAGING_PRESETS = tuple(
    f"Foraging-{task}-v{version}" for version in (3, 2, 1) for task in _PUBLISHED_FORAGING
)
WAREHOUSE_PRESETS = ("rware-tiny-2ag-v2", "rware-tiny-4ag-v2", "rware-small-4ag-v2")
BUILT_IN_WORLDS = {
    **dict.fromkeys(FORAGING_PRESETS, FORAGING),
    "PredatorPrey-v0": "gridfolk.worlds.predator_prey:PredatorPrey",
    **{f"chemistry__{substrate}": _CHEMISTRY for substrate in _SUBSTRATES},
    "GatherTradeBuild-v0": ECONOMY,
    "OneStepEconomy-v0": ECONOMY,
    **dict.fromkeys(WAREHOUSE_PRESETS, WAREHOUSE),
    "clean_up": "gridfolk.worlds.dilemmas:CleanUp",
    "commons_harvest__open": "gridfolk.worlds.dilemmas:CommonsHarvest",
}
# These families read any id that starts so.
ID_PREFIXES = {"foraging-": FORAGING, "rware-": WAREHOUSE}
# These need their constructor's arguments, so they are not listed as worlds that are ready to make.
SCENARIOS = (*(f"{kind}/simple_wood_and_stone" for kind in _WOOD_AND_STONE), "one-step-economy")
