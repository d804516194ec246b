"""The grid toolkit: maps, agents, beams and windows, and `GridWorld`, which joins them.

`gridfolk.engine` exports its names.
"""
