"""Compare gridfolk's chemistry world with statistics recorded from Melting Pot.

    python run.py [DIR]      DIR holds signatures.json (default: this folder)

signatures.json has a list of "scenarios". Each one gives:
    id, substrate, num_players, steps
    layout      passed as reset(options={"layout": ...}); null for the default start
    policy      "noop", "random" (uniform, independent per player and step), or a list
                of actions that every player plays in turn, followed by no-ops
    episodes    how many episodes to run here
    signatures  {statistic: {"mean", "se", "n"}}: per-episode totals in Melting Pot
The statistics are "reward" (summed over players), "reaction:NAME" and
"vesicle_reaction:NAME" (how many such events info["events"] held).

A signature matches when the two means lie within four combined standard errors.
"""

import json
import math
import sys
from collections import Counter
from pathlib import Path

import numpy as np

STANDARD_ERRORS = 4
NUM_ACTIONS = 8


def action_table(scenario, rng):
    shape = (scenario["steps"], scenario["num_players"])
    policy = scenario["policy"]
    if policy == "random":
        return rng.integers(NUM_ACTIONS, size=shape).tolist()
    table = np.zeros(shape, dtype=int)
    if policy != "noop":
        table[: len(policy)] = np.array(policy)[:, None]
    return table.tolist()


def measure(scenario):
    """Return one Counter of totals per episode."""
    from gridfolk.worlds.chemistry import make_chemistry_env

    env = make_chemistry_env(
        scenario["substrate"],
        num_players=scenario["num_players"],
        seed=0,
        max_episode_steps=scenario["steps"],
    )
    agents = list(env.possible_agents)
    options = {"layout": scenario["layout"]} if scenario["layout"] else None
    rng = np.random.default_rng(12345)
    episodes = []
    for episode in range(scenario["episodes"]):
        env.reset(seed=episode, options=options)
        totals = Counter()
        for actions in action_table(scenario, rng):
            _, rewards, _, _, infos = env.step(dict(zip(agents, actions, strict=False)))
            totals["reward"] += float(sum(rewards.values()))
            for event in infos[agents[0]]["events"]:
                totals[f"{event['event']}:{event['reaction_name']}"] += 1
        episodes.append(totals)
    env.close()
    return episodes


def compare(values, reference):
    """Return the sample mean and its distance from the reference in standard errors."""
    mean = float(np.mean(values))
    variance = float(np.var(values, ddof=1))
    # A small reference sample can miss the tail of a skewed count, so its standard
    # error is never taken to be below what this sample's spread implies (up to 2x).
    implied = math.sqrt(variance / reference["n"])
    reference_se = min(max(reference["se"], implied), 2 * reference["se"])
    error = math.hypot(reference_se, math.sqrt(variance / len(values)))
    return mean, abs(mean - reference["mean"]) / error


def main():
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    scenarios = json.loads((folder / "signatures.json").read_text())["scenarios"]
    matched = total = 0
    for scenario in scenarios:
        name = f"{scenario['substrate']} {scenario['id']}"
        total += len(scenario["signatures"])
        try:
            episodes = measure(scenario)
        except Exception as error:  # a broken scenario fails its signatures only
            print(f"ERROR {name}: {error!r}")
            continue
        for statistic, reference in scenario["signatures"].items():
            mean, distance = compare([e[statistic] for e in episodes], reference)
            if distance <= STANDARD_ERRORS:
                matched += 1
            else:
                print(
                    f"MISMATCH {name} {statistic}: {mean:.3f}, expected "
                    f"{reference['mean']:.3f} ({distance:.1f} standard errors)"
                )
    print(f"{matched}/{total} chemistry signatures match")
    return 0 if total and matched == total else 1


if __name__ == "__main__":
    sys.exit(main())
