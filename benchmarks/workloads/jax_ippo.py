"""IPPO on Jumanji's foraging, compiled whole by JAX, in the fastest form that we found.

It makes one new start for each world and rollout, since auto-reset would compute one at every step. It
shuffles with a random stride, since XLA sorts slowly. It logs nothing, and takes a time limit for an end.
"""

from collections.abc import Iterator
from itertools import pairwise

from worker import Stopwatch
from workloads.jumanji import hold_to_one_thread

_PLAYERS, _ACTIONS, _INPUTS, _UPDATES = 2, 6, 17, 4
_SGEMM_SIDE = 1152


def foraging(watch: Stopwatch, num_envs: int, settings: dict) -> Iterator[int]:
    hold_to_one_thread()
    import jax
    import jax.numpy as jnp
    from jumanji.environments import LevelBasedForaging
    from jumanji.environments.routing.lbf.generator import RandomGenerator

    generator = RandomGenerator(grid_size=8, fov=8, num_agents=_PLAYERS, num_food=3, max_agent_level=2)
    env, steps = LevelBasedForaging(generator, time_limit=50), settings["n_steps"]
    samples = steps * num_envs * _PLAYERS

    def vectors(timestep):
        index = jnp.broadcast_to(jnp.eye(_PLAYERS), (num_envs, _PLAYERS, _PLAYERS))
        return jnp.concatenate([timestep.observation.agents_view / 4 - 1, index], -1)

    def start(key):
        state, timestep = jax.vmap(env.reset)(jax.random.split(key, num_envs))
        return state, vectors(timestep)

    def network(layers, inputs):
        hidden = inputs.reshape(-1, _INPUTS)
        for weight, bias in layers[:-1]:
            hidden = jax.nn.relu(hidden @ weight + bias)
        outputs = hidden @ layers[-1][0] + layers[-1][1]
        return jax.nn.log_softmax(outputs[:, :-1]), outputs[:, -1]

    def of_actions(log_p, actions):
        return (log_p * jax.nn.one_hot(actions, _ACTIONS)).sum(-1)

    def loss(layers, inputs, actions, old_log_prob, advantage, target):
        log_p, value = network(layers, inputs)
        ratio = jnp.exp(of_actions(log_p, actions) - old_log_prob)
        clipped = jnp.clip(ratio, 1 - settings["clip"], 1 + settings["clip"])
        entropy = -(jnp.exp(log_p) * log_p).sum(-1)
        surrogate = jnp.minimum(ratio * advantage, clipped * advantage)
        error = settings["value_coef"] * (value - target) ** 2
        return (error - surrogate - settings["entropy_coef"] * entropy).mean()

    def descend(learner, minibatch):
        layers, first, second, count = learner
        gradient = jax.grad(loss)(layers, *minibatch)
        norm = jnp.sqrt(sum((part**2).sum() for part in jax.tree.leaves(gradient)))
        share, count = jnp.minimum(1, settings["grad_clip"] / (norm + 1e-6)), count + 1
        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * share * g, first, gradient)
        second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * (share * g) ** 2, second, gradient)
        rate = settings["lr"] * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        layers = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-5), layers, first, second)
        return (layers, first, second, count), None

    def update(carry, key):
        (learner, worlds), keys = carry, jax.random.split(key, 3)
        layers, fresh = learner[0], start(keys[0])

        def play(worlds, noise):
            state, inputs = worlds
            log_p, value = network(layers, inputs)
            actions = jnp.argmax(log_p + noise, -1)
            state, timestep = jax.vmap(env.step)(state, actions.reshape(num_envs, _PLAYERS))
            done = timestep.last()
            worlds = jax.tree.map(
                lambda new, old: jnp.where(done.reshape(-1, *[1] * (old.ndim - 1)), new, old),
                fresh,
                (state, vectors(timestep)),
            )
            reward = timestep.reward.mean(-1).repeat(_PLAYERS)
            return worlds, (
                inputs,
                actions,
                of_actions(log_p, actions),
                value,
                reward,
                ~done.repeat(_PLAYERS),
            )

        def look_back(future, step):
            value, reward, goes_on = step
            advantage = reward + settings["gamma"] * goes_on * future - value
            return value + settings["gae_lambda"] * advantage, advantage

        noise = jax.random.gumbel(keys[1], (steps, num_envs * _PLAYERS, _ACTIONS))
        worlds, (inputs, actions, log_prob, value, *outcomes) = jax.lax.scan(play, worlds, noise)
        _, advantage = jax.lax.scan(
            look_back, network(layers, worlds[1])[1], (value, *outcomes), reverse=True
        )
        standard = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        arrays = [
            inputs.reshape(samples, -1),
            *(part.ravel() for part in (actions, log_prob, standard, advantage + value)),
        ]
        stride, offset = jax.random.randint(keys[2], (2,), 0, samples // 2)
        order = ((2 * stride + 1) * jnp.arange(samples) + offset) % samples
        learner, _ = jax.lax.scan(
            descend,
            learner,
            [array[order.reshape(-1, min(samples, settings["minibatch_size"]))] for array in arrays],
        )
        return (learner, worlds), outcomes[0].mean()

    key, widths = jax.random.PRNGKey(0), (_INPUTS, *settings["hidden_layers"], _ACTIONS + 1)
    gains = [2**0.5] * len(settings["hidden_layers"]) + [0.01]
    layers = [
        (jax.nn.initializers.orthogonal(gain)(key, shape), jnp.zeros(shape[1]))
        for gain, shape in zip(gains, pairwise(widths), strict=True)
    ]
    zeros = jax.tree.map(jnp.zeros_like, layers)
    carry = (layers, zeros, zeros, jnp.float32(0)), jax.jit(start)(key)
    train = jax.jit(lambda carry, key: jax.lax.scan(update, carry, jax.random.split(key, _UPDATES)))
    while True:
        key, now = jax.random.split(key)
        with watch:
            carry, _ = jax.block_until_ready(train(carry, now))
        yield _UPDATES * steps * num_envs


def sgemm(watch: Stopwatch) -> Iterator[int]:
    """Floating-point operations of XLA's float32 product, which on some processors beats NumPy's."""
    hold_to_one_thread()
    import jax

    matrix, multiply = jax.numpy.ones((_SGEMM_SIDE, _SGEMM_SIDE)), jax.jit(jax.numpy.matmul)
    while True:
        with watch:
            multiply(matrix, matrix).block_until_ready()
        yield 2 * _SGEMM_SIDE**3
