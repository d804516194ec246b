from .gymnasium import (
    GridfolkGymnasiumEnv as GridfolkGymnasiumEnv,
    PeerGymnasiumEnv as PeerGymnasiumEnv,
    make_gymnasium as make_gymnasium,
)
from .pettingzoo import (
    GridfolkParallelEnv as GridfolkParallelEnv,
    ObservationsWithInfo as ObservationsWithInfo,
    make as make,
    make_aec as make_aec,
)
from .registration import register_presets as register_presets
from .rgb import Palette as Palette, RGBObservationWrapper as RGBObservationWrapper
