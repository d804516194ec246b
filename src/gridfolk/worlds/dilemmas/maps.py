"""Melting Pot's two maps (Google DeepMind, Apache-2.0), and their tiles.

`+` is a spawn cell, and `i` one for the first two players. A site is `A` if it starts with an apple, and
else `a`. The river is `x` where it starts dirty and `o` where it starts clean. `~` is
water that is never dirty.
"""

from gridfolk.engine import Tile

CLEAN_UP = """
    ##############################
    #oxxxoxxoxoxoxoxoxoxooxoxxxox#
    #oxoxoxxoxoxoxoxoxoxooxoxxxox#
    #oxxoxxooxoxoxoxoxoxooxoxxxox#
    #oxoxoxxoxoxoxoxoxoxooxoxxxox#
    #oxxxxxxoxoxoxoxoxoxooxoxxxox#
    #...............~xoooooo.....#
    #...+....+..........~~~......#
    #.....+.....+...+...~~...+...#
    #.............+...+.~~.......#
    #...+....+..........~~....+..#
    #...............+...~~.+.....#
    #.....+...........+.~~.......#
    #...........+.......~~..+....#
    #..+.............+..~~.......#
    #.a.a.a.a.a.a.a.a.a.~~..a.a.a#
    #aaaaaaaaaaaaaaaaaaa..aaaaaaa#
    #aaaaaaaaaaaaaaaaaaaaaaaaaaaa#
    #aaaaaaaaaaaaaaaaaaaaaaaaaaaa#
    #aaaaaaaaaaaaaaaaaaaaaaaaaaaa#
    ##############################
"""
COMMONS = """
    ########################
    #AAA....A......A....AAA#
    #AA....AAA....AAA....AA#
    #A....AAAAA..AAAAA....A#
    #......AAA....AAA......#
    #.......A......A.......#
    #..A................A..#
    #.AAA..i........i..AAA.#
    #AAAAA............AAAAA#
    #.AAA..............AAA.#
    #..A................A..#
    #......................#
    #......................#
    #......................#
    #..++++++++++++++++++..#
    #.++++++++++++++++++++.#
    #++++++++++++++++++++++#
    ########################
"""

LEGEND = {
    ".+i": Tile("floor", (243, 238, 224)),
    "#": Tile("wall", (58, 58, 64), solid=True),
    "o~": Tile("water", (140, 195, 235)),
    "x": Tile("dirt", (150, 125, 85)),
    "a": Tile("site", (200, 225, 170)),
    "A": Tile("apple", (200, 45, 45), "apple"),
}
