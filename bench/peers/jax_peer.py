"""The workloads in JAX.

In mode "scan" a whole run is one compiled loop, so Python is out of the timing. In mode "step" each step is a compiled
call, and its loss is read. Both shuffle before the timing starts. JAX takes every core that the process may use.
"""

import argparse
from collections.abc import Callable
from itertools import pairwise
from operator import itemgetter
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from numpy.typing import NDArray
from peer import Trial, fashion_mnist, serve

Tree: TypeAlias = Any  # an array, or lists, tuples and dictionaries of them
Floats: TypeAlias = NDArray[np.float32]
Optimizer: TypeAlias = optax.GradientTransformation
Loss: TypeAlias = Callable[..., Array]
Step: TypeAlias = Callable[[Tree, Tree, Tree], tuple[Tree, Tree]]
Run: TypeAlias = Callable[[], Tree]  # gives the last loss

rng = np.random.default_rng(0)
bce = optax.sigmoid_binary_cross_entropy


def normal(*shape: int) -> Floats:
    return rng.standard_normal(shape, dtype=np.float32)


def uniform(bound: float, *shape: int) -> Floats:
    return rng.uniform(-bound, bound, shape).astype(np.float32)


def bits(*shape: int) -> Floats:
    return (rng.random(shape) < 0.2).astype(np.float32)


def layers(*widths: int) -> Tree:
    return [(uniform(i**-0.5, i, o), uniform(i**-0.5, o)) for i, o in pairwise(widths)]


def forward(params: Tree, x: Array, act: Callable[[Array], Array] = jax.nn.relu) -> Tree:
    for w, b in params[:-1]:
        x = act(x @ w + b)
    return x @ params[-1][0] + params[-1][1]


def cross_entropy(logits: Array, y: Array) -> Tree:
    return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()


def pick(rows: Array, columns: Array) -> Array:
    return jnp.take_along_axis(rows, columns[:, None], 1)[:, 0]


def shuffled(samples: int, batch: int, epochs: int) -> NDArray[np.int32]:
    order = np.concatenate([rng.permutation(samples) for _ in range(epochs)])
    return order.reshape(-1, batch).astype(np.int32)


def descend(loss_of: Loss, optimizer: Optimizer, state: Tree, *args: Tree) -> tuple[Tree, Array]:
    """One update of `state`: the parameters and the optimizer's slots."""
    params, slots = state
    loss, grads = jax.value_and_grad(loss_of)(params, *args)
    updates, slots = optimizer.update(grads, slots, params)
    return (optax.apply_updates(params, updates), slots), loss


def loop(step: Step, mode: str) -> Step:
    """Turns step(state, data, item) -> (state, loss) into run(state, data, items)."""
    if mode == "scan":
        return jax.jit(lambda state, data, items: lax.scan(lambda s, i: step(s, data, i), state, items))
    compiled = jax.jit(step)

    def run(state: Tree, data: Tree, items: Tree) -> tuple[Tree, Tree]:
        losses = []
        for k in range(len(jax.tree.leaves(items)[0])):
            state, loss = compiled(state, data, jax.tree.map(itemgetter(k), items))
            losses.append(float(loss))
        return state, losses

    return run


def supervised(mode: str, params: Tree, loss_of: Loss, optimizer: Optimizer, data: Tree, batches: Tree) -> Run:
    def step(state: Tree, data: Tree, rows: Array) -> tuple[Tree, Array]:
        return descend(loss_of, optimizer, state, *(column[rows] for column in data))

    run, start, data = loop(step, mode), jax.device_put((params, optimizer.init(params))), jax.device_put(data)
    return lambda: run(start, data, batches)[1][-1]


def xor() -> Tree:
    x = uniform(1, 512, 2)
    return x, ((x[:, 0] > 0) != (x[:, 1] > 0)).astype(np.int32)


def classify(params: Tree, x: Array, y: Array) -> Tree:
    return cross_entropy(forward(params, x), y)


def squared_error(params: Tree, x: Array, y: Array) -> Array:
    return jnp.mean((forward(params, x, jnp.tanh) - y) ** 2)


def mlp_small(mode: str) -> Run:
    return supervised(mode, layers(2, 32, 32, 2), classify, optax.adam(0.01), xor(), shuffled(512, 32, 30))


def mlp_big(mode: str) -> Run:
    y = np.arange(2048, dtype=np.int32) % 10
    data = normal(2048, 784) + 3 * normal(10, 784)[y], y
    return supervised(mode, layers(784, 256, 256, 10), classify, optax.adam(1e-3), data, shuffled(2048, 128, 3))


def vae(mode: str) -> Run:
    def loss_of(p: Tree, x: Array, key: Array) -> Tree:
        h = jax.nn.relu(forward(p["enc"], x))
        mu, logvar = forward(p["mu"], h), forward(p["logvar"], h)
        z = mu + jnp.exp(0.5 * logvar) * jax.random.normal(key, mu.shape)
        divergence = -0.5 * jnp.sum(1 + logvar - mu * mu - jnp.exp(logvar))
        return (bce(forward(p["dec"], z), x).sum() + divergence) / len(x)

    def step(state: Tree, x: Array, rows: Array) -> tuple[Tree, Array]:
        key, draw = jax.random.split(state[2])
        (params, slots), loss = descend(loss_of, adam, state[:2], x[rows], draw)
        return (params, slots, key), loss

    adam = optax.adam(1e-3)
    p = {"enc": layers(100, 128), "mu": layers(128, 4), "logvar": layers(128, 4), "dec": layers(4, 128, 100)}
    run, start = loop(step, mode), jax.device_put((p, adam.init(p), jax.random.key(0)))
    x, batches = jax.device_put(bits(512, 100)), shuffled(512, 32, 10)
    return lambda: run(start, x, batches)[1][-1]


def gan_parts() -> tuple[Step, Callable[[int], Tree]]:
    """The step, and what makes a first state from a seed."""

    def judge(d: Tree, x: Array) -> Tree:
        return forward(d, x, lambda h: jax.nn.leaky_relu(h, 0.2))

    def d_loss(d: Tree, real: Array, fake: Array) -> Tree:
        return bce(judge(d, real), 1.0).mean() + bce(judge(d, fake), 0.0).mean()

    def g_loss(g: Tree, d: Tree, z: Array) -> Tree:
        return bce(judge(d, forward(g, z)), 1.0).mean()

    def step(state: Tree, x: Array, rows: Array) -> tuple[Tree, Array]:
        g, d, g_slots, d_slots, key = state
        key, draw = jax.random.split(key)
        z = jax.random.normal(draw, (2, 64, 4))
        (d, d_slots), loss = descend(d_loss, adam, (d, d_slots), x[rows], forward(g, z[0]))
        (g, g_slots), _ = descend(g_loss, adam, (g, g_slots), d, z[1])
        return (g, d, g_slots, d_slots, key), loss

    def start(seed: int) -> Tree:
        g, d = layers(4, 32, 32, 2), layers(2, 32, 32, 1)
        return jax.device_put((g, d, adam.init(g), adam.init(d), jax.random.key(seed)))

    adam = optax.adam(5e-4, b1=0.5)
    return step, start


def gan(mode: str) -> Run:
    step, make_start = gan_parts()
    run, start = loop(step, mode), make_start(0)
    x, batches = jax.device_put(0.5 * normal(1024, 2)), shuffled(1024, 64, 10)
    return lambda: run(start, x, batches)[1][-1]


def transitions(count: int, ending: float) -> Tree:
    """obs, next_obs, action, done"""
    done = (rng.random(count) < ending).astype(np.float32)
    return normal(count, 4), normal(count, 4), rng.integers(2, size=count, dtype=np.int32), done


def dqn(mode: str) -> Run:
    def loss_of(q: Tree, obs: Array, action: Array, target: Array) -> Tree:
        return optax.huber_loss(pick(forward(q, obs), action), target).mean()

    def step(state: Tree, replay: Tree, item: Tree) -> tuple[Tree, Array]:
        q, frozen, slots, acted = state
        acted += forward(q, replay[0][item[0]][None]).argmax()
        obs, after, action, done, reward = (column[item[1]] for column in replay)
        target = reward + 0.99 * (1 - done) * pick(forward(frozen, after), forward(q, after).argmax(1))
        (q, slots), loss = descend(loss_of, optimizer, (q, slots), obs, action, target)
        return (q, optax.incremental_update(q, frozen, 0.005), slots, acted), loss

    optimizer, q = optax.chain(optax.clip_by_global_norm(10.0), optax.adam(5e-4)), layers(4, 64, 64, 2)
    replay = jax.device_put((*transitions(1064, 0.1), rng.random(1064, dtype=np.float32)))
    now = np.arange(63, 1064, dtype=np.int32)
    items = now, np.stack([rng.integers(t + 1, size=64, dtype=np.int32) for t in now])
    run, start = loop(step, mode), jax.device_put((q, q, optimizer.init(q), np.int32(0)))
    return lambda: run(start, replay, items)[1][-1]


def ppo(mode: str) -> Run:
    def policy(p: Tree, obs: Array) -> Array:
        return jax.nn.log_softmax(forward(p[0], obs, jnp.tanh))

    def value(p: Tree, obs: Array) -> Tree:
        return forward(p[1], obs, jnp.tanh)[:, 0]

    @jax.jit
    def advantages(p: Tree, obs: Array, after: Array, action: Array, done: Array) -> Tree:
        v = value(p, obs)
        delta = 1 + 0.99 * (1 - done) * value(p, after) - v
        _, adv = lax.scan(lambda a, x: (x[0] + x[1] * a,) * 2, 0.0, (delta, 0.99 * 0.95 * (1 - done)), reverse=True)
        return obs, action, pick(policy(p, obs), action), (adv - adv.mean()) / (adv.std() + 1e-8), adv + v

    def loss_of(p: Tree, obs: Array, action: Array, old: Array, adv: Array, returns: Array) -> Array:
        logp = policy(p, obs)
        ratio = jnp.exp(pick(logp, action) - old)
        gain = jnp.minimum(ratio * adv, jnp.clip(ratio, 0.8, 1.2) * adv).mean()
        entropy = -(jnp.exp(logp) * logp).sum(1).mean()
        return 0.5 * jnp.mean((value(p, obs) - returns) ** 2) - gain - 0.01 * entropy

    def step(state: Tree, data: Tree, rows: Array) -> tuple[Tree, Array]:
        return descend(loss_of, optimizer, state, *(column[rows] for column in data))

    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(1e-3))
    p = layers(4, 64, 64, 2), layers(4, 64, 64, 1)
    rollouts = [(jax.device_put(transitions(1024, 0.05)), shuffled(1024, 64, 4)) for _ in range(5)]
    run, start = loop(step, mode), jax.device_put((p, optimizer.init(p)))

    def train() -> Tree:
        state = start
        for rollout, batches in rollouts:
            state, losses = run(state, advantages(state[0], *rollout), batches)
        return losses[-1]

    return train


def lora(mode: str) -> Run:
    def loss_of(adapters: Tree, x: Array, y: Array) -> Tree:
        for k, ((w, b), (down, up)) in enumerate(zip(base, adapters, strict=True)):
            x = x @ w + b + (x @ down) @ up
            x = jax.nn.relu(x) if k < 2 else x
        return cross_entropy(x, y)

    base = layers(2, 64, 64, 2)
    adapters = [(uniform(len(w) ** -0.5, len(w), 4), np.zeros((4, len(b)), np.float32)) for w, b in base]
    return supervised(mode, adapters, loss_of, optax.adamw(0.01, weight_decay=0.01), xor(), shuffled(512, 32, 30))


def conv_ae(mode: str) -> Run:
    def loss_of(p: Tree, x: Array) -> Tree:
        h, layout = x.reshape(-1, 16, 16, 1), ("NHWC", "HWIO", "NHWC")
        for w, b in p[:2]:
            h = jax.nn.relu(lax.conv_general_dilated(h, w, (2, 2), [(1, 1)] * 2, dimension_numbers=layout) + b)
        h = jax.nn.relu(lax.conv_transpose(h, p[2][0], (2, 2), "SAME") + p[2][1])
        return bce((lax.conv_transpose(h, p[3][0], (2, 2), "SAME") + p[3][1]).reshape(x.shape), x).mean()

    p = [
        (uniform((k * k * i) ** -0.5, k, k, i, o), uniform((k * k * i) ** -0.5, o))
        for k, i, o in [(3, 1, 16), (3, 16, 32), (4, 32, 16), (4, 16, 1)]
    ]
    return supervised(mode, p, loss_of, optax.adam(1e-3), (bits(512, 256),), shuffled(512, 32, 5))


def tanh_mlp(mode: str) -> Run:
    x = normal(16, 4)
    y = x @ np.array([[2], [-1], [0.5], [3]], np.float32) + 0.1 * normal(16, 1)
    batches = np.tile(np.arange(16, dtype=np.int32), (100, 1))
    return supervised(mode, layers(4, 32, 1), squared_error, optax.sgd(0.01), (x, y), batches)


def linreg(mode: str) -> Run:
    def step(state: Tree, _: None, batch: Tree) -> tuple[Tree, Array]:
        return descend(squared_error, sgd, state, *batch)

    x = np.linspace(-1, 1, 200000, dtype=np.float32).reshape(-1, 2)
    y = x @ np.array([[3], [2]], np.float32) + 1 + 0.5 * normal(100000, 1)
    parts = [(x[:99840].reshape(390, 256, 2), y[:99840].reshape(390, 256, 1)), (x[None, 99840:], y[None, 99840:])]
    parts = jax.device_put(parts) if mode == "scan" else parts
    sgd, p = optax.sgd(0.1), layers(2, 1)
    run, start = loop(step, mode), jax.device_put((p, sgd.init(p)))

    def train() -> Tree:
        state = start
        for part in parts * 50:
            state, losses = run(state, None, part)
        return losses[-1]

    return train


def mnist(mode: str) -> Run:
    def step(state: Tree, data: Tree, rows: Array) -> tuple[Tree, Array]:
        return descend(classify, sgd, state, data[0][rows] / 255, data[1][rows])

    images, labels = fashion_mnist()
    data = jax.device_put((images, labels.astype(np.int32)))
    sgd, p, batches = optax.sgd(0.1), layers(784, 128, 10), shuffled(48000, 32, 1)
    held_out = np.arange(48000, 60000, dtype=np.int32).reshape(-1, 32)
    validate = loop(lambda p, data, rows: (p, classify(p, data[0][rows] / 255, data[1][rows])), mode)
    run, start = loop(step, mode), jax.device_put((p, sgd.init(p)))
    return lambda: np.mean(validate(run(start, data, batches)[0][0], data, held_out)[1])


WORKLOADS = {f.__name__: f for f in (mlp_small, mlp_big, vae, gan, dqn, ppo, lora, conv_ae, linreg, mnist, tanh_mlp)}


def prepare(name: str, mode: str) -> Trial:
    run = WORKLOADS[name](mode)
    return Trial(lambda: float(run()))  # reading the loss waits for the work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog='Reads lines of "WORKLOAD RUNS".')
    parser.add_argument("--mode", choices=["scan", "step"], default="scan")
    mode = parser.parse_args().mode
    serve(f"JAX {jax.__version__}", lambda name: prepare(name, mode))


if __name__ == "__main__":
    main()
