"""The native back end against PyTorch's, and its promise of the same bits everywhere."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from small_worlds import CORRIDOR, MATRIX, RELAY, prepare, run, train

import gridfolk
from gridfolk import InputError
from gridfolk._base.errors import StateError
from gridfolk._base.storage import hash_arrays
from gridfolk.engine import as_rows, cpu_has, kernel, linalg
from gridfolk.engine.jit.linalg import plain
from gridfolk.learners.models.native import kernels, network
from gridfolk.learners.rollout import minibatches

BOTH_ENDS = "F (player_i_a & F player_i_b)"
FORAGING, CHEMISTRY, ECONOMY = (
    "Foraging-8x8-2p-3f-v3",
    "chemistry__two_metabolic_cycles",
    "GatherTradeBuild-v0",
)
GOAL = {"objective": BOTH_ENDS, "agents": 3, "horizon": 9}
DISH = {"num_players": 2, "objective": {"name": "FoodThenXY"}}
NETWORK = {"tabular": False}
CASES = {
    "ippo with heads and masks": (RELAY, {"name": "ippo", "actor_weight_decay": 0.1}, {}),
    "ippo unshared": (FORAGING, {"name": "ippo", "share": False, "shared_trunk": False}, {}),
    "mappo with cer": (CORRIDOR, {"name": "mappo", "cer": True}, GOAL),
    "ippo with cer on planes of ids": (CHEMISTRY, {"name": "ippo", "cer": True}, DISH),
    "pqn with heads and masks": (RELAY, {"name": "pqn", "weight_decay": 0.1}, {}),
    "vdn unshared": (FORAGING, {"name": "vdn", "share": False, "dueling": False}, {}),
    "qmix with cer": (CORRIDOR, {"name": "qmix", "cer": True}, GOAL),
    "pr2 with cer": (CORRIDOR, {"name": "pr2", "cer": True, "pairwise": True, **NETWORK}, GOAL),
    "nash_q": (FORAGING, {"name": "nash_q", **NETWORK}, {}),
    "pairwise nash_q with cer": (CORRIDOR, {"name": "nash_q", "cer": True, "pairwise": True}, GOAL),
}


def sized(settings, seed):
    """Widths that fill no whole vector, and rollouts that fill no whole tile."""
    random = np.random.default_rng(seed)
    widths = random.integers(3, 150, random.integers(1, 4)).tolist()
    return settings | {"hidden_layers": widths, "n_steps": 7, "minibatch_size": 10**6, "grad_clip": 1e9}


def last_gradient(learner, rollout, monkeypatch):
    """By weight's name, for the whole of a rollout."""
    model, width = learner.model, learner.width
    rows = np.arange(rollout.arrays["mask"][..., 0].size // width)[None]
    if learner.settings.backend == "torch":
        model.update(rollout, rows, width, learner.losses, 0.0)
        return {
            f"{name}.{key}": value.grad.numpy()
            for name, net in model.networks.items()
            for key, value in net.named_parameters()
        }
    with monkeypatch.context() as patch:
        patch.setattr(kernels, "adam", lambda *arguments: None)
        model.update(rollout, rows, width, learner.losses, 0.0)
    return model._named(model._gradients[0])


@pytest.mark.parametrize("case", CASES)
def test_outputs_gradients_and_steps_equal_pytorchs(case, monkeypatch):
    world_id, settings, options = CASES[case]
    for module in ("ppo.learner", "q.pqn.base"):
        unpadded = lambda *arguments: minibatches(*arguments[:-1], equal=False)  # noqa: E731
        monkeypatch.setattr(f"gridfolk.learners.{module}.minibatches", unpadded)
    settings, random = sized(settings, len(case)), np.random.default_rng(0)
    ours, theirs = (
        prepare(world_id, settings | {"backend": name}, 10**4, num_envs=11, **options)
        for name in ("native", "torch")
    )
    for native, other in zip(ours.learners, theirs.learners, strict=True):
        other.load_weights(native.weights())
    # With equal weights and streams both play the same steps, and one update must leave them equal again.
    for native, other in zip(run(ours, 77).learners, run(theirs, 77).learners, strict=True):
        assert np.array_equal(native.rollout.arrays["reward"], other.rollout.arrays["reward"])
        assert native.rollout.arrays["value"] == pytest.approx(other.rollout.arrays["value"], abs=1e-5)
        assert native.log.drain() == pytest.approx(other.log.drain(), rel=1e-3, abs=1e-5)
        differences = [
            np.abs(array - other.weights()[name]).ravel() for name, array in native.model.weights().items()
        ]
        assert np.quantile(np.concatenate(differences), 0.99) < 1e-5

        # Far from the weights that played, so that ratios are clipped.
        moved = {
            name: array + 0.1 * random.standard_normal(array.shape, np.float32)
            for name, array in native.model.weights().items()
        }
        for learner in (native, other):
            learner.model.load_weights(moved)
        found, expected = (
            last_gradient(learner, learner.rollout, monkeypatch) for learner in (native, other)
        )
        assert found.keys() == expected.keys()
        for name, gradient in expected.items():
            assert np.abs(found[name] - gradient).max() <= 1e-3 * np.abs(gradient).max() + 1e-7, name
        assert all(gradient.any() for name, gradient in expected.items() if "first" in name)


def qmix_loss(learner, outputs, steps):
    q = dueling_q(learner, outputs["network"], steps) * steps["active"]
    second, bias, *first = outputs["mixer"][:, 0, :-1].split(learner.settings.mixer_width, -1)
    hidden = torch.nn.functional.elu((q[..., None] * torch.stack(first, 1).abs()).sum(1) + bias)
    return squared_error((hidden * second.abs()).sum(-1, keepdim=True) + outputs["mixer"][:, :, -1], steps)


def vdn_loss(learner, outputs, steps):
    return squared_error(
        (dueling_q(learner, outputs["network"], steps) * steps["active"]).sum(1, keepdim=True), steps
    )


def pqn_loss(learner, outputs, steps):
    return squared_error(dueling_q(learner, outputs["network"], steps), steps)


def pr2_loss(learner, outputs, steps):
    shared, u, w, logits = outputs["network"].split([1, 6, 36, 36], -1)
    cell = steps["action"].long() * 6 + steps["answers"]
    q = shared + u.gather(-1, steps["action"].long()) + 0.25 * w.gather(-1, cell)
    surprise = -logits.unflatten(-1, (6, 6)).log_softmax(-1).flatten(-2).gather(-1, cell).mean()
    return squared_error(q[..., 0], steps) + 0.01 * surprise


def nash_q_loss(learner, outputs, steps):
    rows, values = outputs["network"].split([72, 1], -1)
    own = steps["action"].long()
    paired = rows.gather(-1, own * 12 + 6 + own.flip(1))
    return squared_error((values + rows.gather(-1, own * 12 + own) + 0.25 * paired)[..., 0], steps)


def dueling_q(learner, outputs, steps):
    centred = [head - head.mean(-1, keepdim=True) for head in outputs[..., :-1].split(learner.heads, -1)]
    return outputs[..., -1] + torch.cat(centred, -1).gather(-1, steps["action"].long()).sum(-1)


def squared_error(q, steps):
    return (q - steps["target"]).square()[steps["counted"]].mean()


@pytest.mark.parametrize(
    ("world_id", "settings", "written_out"),
    [
        (RELAY, {"name": "pqn"}, pqn_loss),
        (RELAY, {"name": "vdn"}, vdn_loss),
        (RELAY, {"name": "qmix"}, qmix_loss),
        (FORAGING, {"name": "pr2"}, pr2_loss),
        (FORAGING, {"name": "nash_q", "pairwise": True}, nash_q_loss),
    ],
)
def test_a_q_learners_kernels_give_the_gradient_of_its_formula(world_id, settings, written_out, monkeypatch):
    for learner in train(world_id, sized(settings, 1) | {"backend": "torch"}, 77, num_envs=11).learners:
        steps = {
            name: torch.from_numpy(array).flatten(0, 1) for name, array in learner.rollout.arrays.items()
        }
        networks, specs = learner.model.networks, learner.model.specs
        outputs = {name: net(steps[specs[name].inputs.name])[0] for name, net in networks.items()}
        named = {
            f"{name}.{key}": value for name, net in networks.items() for key, value in net.named_parameters()
        }
        expected = torch.autograd.grad(written_out(learner, outputs, steps), list(named.values()))
        found = last_gradient(learner, learner.rollout, monkeypatch)
        for name, gradient in zip(named, expected, strict=True):
            assert found[name] == pytest.approx(gradient.numpy(), rel=1e-3, abs=1e-5), name


@kernel
def _products(a, b, c, index, results, numbers):
    linalg.product(a, b, c, a[:0], (13, 80, 21), True, np.float32(-1))
    linalg.sparse_outer(a[0, :5], index, b[0], c, 80)
    linalg.sparse_product(a[1, :5], index, b, c[13], 80, np.float32(0))
    c[14, 0] = linalg.dot(a[0], b[0], 80)
    for at in range(len(numbers)):
        results[0, at], results[1, at] = linalg.exp(numbers[at]), linalg.log(abs(numbers[at]))


def test_plain_loops_give_the_bits_of_the_vectors_and_exp_and_log_are_accurate():
    a, b, c = np.random.default_rng(0).standard_normal((3, 21, 80), np.float32)
    index, expected = np.array([3, 0, 20, 7, 8], np.uint32), c.copy()
    plain.product(a, b, expected, a[:0], (13, 80, 21), True, np.float32(-1))
    plain.sparse_outer(a[0, :5], index, b[0], expected, 80)
    plain.sparse_product(a[1, :5], index, b, expected[13], 80, np.float32(0))
    expected[14, 0] = plain.dot(a[0], b[0], 80)
    numbers, results = np.linspace(-59, 59, 1000, dtype=np.float32), np.empty((2, 1000), np.float32)
    _products(a, b, c, index, results, numbers)
    assert np.array_equal(c, expected)
    exact = numbers.astype(np.float64)
    assert results == pytest.approx(np.array([np.exp(exact), np.log(np.abs(exact))]), rel=3e-7, abs=0)


def trained_hash(name="ippo", **options):
    settings = {"name": name, "hidden_layers": [64, 40], "n_steps": 16}
    return hash_arrays(train(FORAGING, settings, 3 * 16 * 200, num_envs=200, **options).learners[0].weights())


@pytest.mark.parametrize("name", ["ippo", "qmix"])
def test_threads_and_sparse_inputs_change_no_bit(name, monkeypatch):
    expected = trained_hash(name)
    assert trained_hash(name, threads=3) == expected
    monkeypatch.setattr(network.Network, "suits_sparse", lambda *arguments: True)
    assert trained_hash(name) == expected


def in_new_process(code, **variables):
    path = os.pathsep.join([os.path.dirname(__file__), *sys.path])
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | variables | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.slow
@pytest.mark.skipif(not cpu_has("avx512f"), reason="needs both widths of vector")
def test_avx2_gives_the_bits_of_avx512():
    names = ["ippo", "mappo", "qmix", "pr2", "nash_q"]
    avx2 = {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
        "NPY_DISABLE_CPU_FEATURES": "X86_V4",
    }
    found = in_new_process(
        f"from test_backends import trained_hash; print(*map(trained_hash, {names}))", **avx2
    )
    assert found == [trained_hash(name) for name in names]


def test_a_native_run_does_not_import_pytorch(tmp_path):
    experiment = {"world": FORAGING, "steps": 9000, "pictures": False}
    out = repr(str(tmp_path))
    code = f"import sys, gridfolk; gridfolk.train({experiment}, {out}); gridfolk.load_policy({out})"
    assert in_new_process(f"{code}; print('torch' in sys.modules)")[-1] == "False"


@pytest.mark.parametrize(
    ("settings", "feature"),
    [
        ({"recurrent": True}, "a GRU"),
        ({"conv": True}, "convolutions"),
        ({"precision": "bfloat16"}, "precision: bfloat16"),
        ({"name": "vdn", "batch_size": 32}, "a replay buffer"),
    ],
)
def test_auto_says_why_it_takes_pytorch_and_native_is_refused(settings, feature):
    (learner,) = prepare(FORAGING, settings, 10, grid_observation=True).learners
    assert learner.settings.backend == "torch" and learner.notes[0].endswith(f"does not support {feature}")
    with pytest.raises(InputError, match=f"backend: native does not support {feature}"):
        prepare(FORAGING, settings | {"backend": "native"}, 10, grid_observation=True)


@pytest.mark.parametrize("name", ["ippo", "pqn"])
def test_divergence_and_a_nan_input_stop_with_a_clear_error(name):
    with pytest.raises(StateError, match="training diverged"):
        train(MATRIX, {"name": name, "lr": 1e30, "n_steps": 2}, 2000)
    collector = prepare(FORAGING, {"name": name, "n_steps": 1}, 100)
    collector.batch.arrays.obs[3, 1, 2] = np.nan
    with pytest.raises(StateError, match="training diverged, with a loss of nan"):
        collector.step()


@pytest.mark.parametrize("backend", ["native", "torch"])
def test_divergence_in_the_last_update_is_not_evaluated_as_a_policy(backend, tmp_path):
    learner = {"name": "ippo", "lr": 1e30, "n_steps": 4, "backend": backend}
    with pytest.raises(StateError, match="outputs are not finite"):
        gridfolk.train(
            {"world": FORAGING, "learner": learner, "steps": 32, "num_envs": 8}, tmp_path, quiet=True
        )


def test_an_error_on_a_helping_thread_reaches_the_caller_and_the_threads_go_on():
    counts = np.zeros(64, np.int64)
    programs = [linalg.Tiled([(count_until, counts, 1000)], 4) for _ in range(4)]
    for _ in range(1000):
        linalg.run_in_parts(programs, as_rows(np.arange(64)), 2)
    assert (counts == 1000).all()
    for part in range(4):
        counts[:] = 1000 * (np.arange(64) // 16 == part)
        with pytest.raises(OverflowError):
            linalg.run_in_parts(programs, as_rows(np.arange(64)), 2)
    counts[:] = 0
    linalg.run_in_parts(programs, as_rows(np.arange(64)), 2)
    assert (counts == 1).all()


@kernel
def count_until(rows, counts, most):
    for row in rows:
        if counts[row] == most:
            raise OverflowError
        counts[row] += 1


@pytest.mark.parametrize("backend", ["native", "torch"])
def test_sizes_past_the_limit_and_ids_outside_their_space_are_refused(backend):
    with pytest.raises(InputError, match="the network would take .* GiB"):
        prepare(MATRIX, {"hidden_layers": [8192] * 16, "backend": backend}, 10)
    collector = prepare(CHEMISTRY, {"backend": backend}, 100, num_envs=2, num_players=2)
    collector.batch.arrays.seen_ground[1, 1, 5, 5] = 200
    with pytest.raises(StateError, match="an id that is outside its space"):
        collector.step()
