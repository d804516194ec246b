# Two players learn to load food together. Only `world` is required: the defaults learn.
world: Foraging-8x8-2p-3f-v3
