"""A small grid without cell sharing, played to the third capture; some actions are left out."""

from _kit import make, rollout


def run(api):
    roster = [
        ("q1", "prey"),
        ("p1", "predator"),
        ("q2", "prey"),
        ("p2", "predator"),
        ("q3", "prey"),
        ("p3", "predator"),
    ]
    env = make(
        api, roster, 4, [api.BaseReward()], allow_cell_sharing=False, capture_threshold=3, max_steps=40
    )
    return rollout(env, seed=2, steps=600, obstacles=2, omit=0.1)
