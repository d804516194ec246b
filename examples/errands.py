"""The two places of errands.yaml: opposite corners of its 8 x 8 board."""

from gridfolk.objectives import register_atom


def standing_on(cell):
    return lambda state, rows: (state.players[rows, :, :2] == cell).all(axis=-1)


register_atom("player_i_home", standing_on((0, 0)), family="foraging")
register_atom("player_i_depot", standing_on((7, 7)), family="foraging")
