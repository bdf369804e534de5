"""The workloads in JAX, each as one compiled loop, for the device that JAX_PLATFORMS names.

This adds the deep ones to those of jax_peer.py, and "gan*N", which trains N GANs at once under vmap.
"""

import jax
import jax.numpy as jnp
import jax_peer as shallow
import numpy as np
import optax
from jax import Array, lax
from jax_peer import Run, Tree, cross_entropy, forward, layers, normal, rng, shuffled, supervised, uniform
from peer import Trial, serve

WIDTH, HEADS, LAYERS, VOCABULARY, CONTEXT = 128, 4, 4, 256, 64


def norm_weights(width: int) -> Tree:
    return np.ones(width, np.float32), np.zeros(width, np.float32)


def normalize(weights: Tree, x: Array, axes: tuple[int, ...]) -> Tree:
    return jax.nn.standardize(x, axes, epsilon=1e-5) * weights[0] + weights[1]


def conv_weights(inputs: int, outputs: int, side: int = 3) -> Tree:
    return uniform((side * side * inputs) ** -0.5, side, side, inputs, outputs), norm_weights(outputs)


def conv_and_norm(weights: Tree, x: Array, stride: int = 1) -> Tree:
    """On [rows, height, width, channels]. It keeps no running statistics, which spares JAX a little work."""
    padding = [(len(weights[0]) // 2,) * 2] * 2
    x = lax.conv_general_dilated(x, weights[0], (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC"))
    return normalize(weights[1], x, (0, 1, 2))


def cnn() -> Run:
    def loss_of(p: Tree, pixels: Array, y: Array) -> Tree:
        x = pixels / 255
        for weights in p[0]:
            x = jax.nn.relu(conv_and_norm(weights, x))
            x = lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return cross_entropy(forward(p[1], x.reshape(len(x), -1)), y)

    p = [conv_weights(1, 32), conv_weights(32, 64)], layers(64 * 7 * 7, 128, 10)
    data = rng.integers(256, size=(1024, 28, 28, 1), dtype=np.uint8), rng.integers(10, size=1024, dtype=np.int32)
    return supervised("scan", p, loss_of, optax.adam(1e-3), data, shuffled(1024, 64, 1))


def resnet() -> Run:
    def loss_of(p: Tree, x: Array, y: Array) -> Tree:
        x = jax.nn.relu(conv_and_norm(p[0], x))
        for first, second, shortcut in p[1]:
            stride = 2 if shortcut else 1
            branch = conv_and_norm(second, jax.nn.relu(conv_and_norm(first, x, stride)))
            x = jax.nn.relu(branch + (conv_and_norm(shortcut, x, stride) if shortcut else x))
        return cross_entropy(forward(p[2], x.mean((1, 2))), y)

    widths = (32, 32), (32, 64), (64, 128)
    blocks = [(conv_weights(i, o), conv_weights(o, o), conv_weights(i, o, 1) if i < o else None) for i, o in widths]
    optimizer = optax.chain(optax.add_decayed_weights(5e-4), optax.sgd(0.05, momentum=0.9))
    data = rng.random((192, 32, 32, 3), np.float32), rng.integers(10, size=192, dtype=np.int32)
    p = conv_weights(3, 32), blocks, layers(128, 10)
    return supervised("scan", p, loss_of, optimizer, data, shuffled(192, 32, 1))


def gpt() -> Run:
    def projection(inputs: int, outputs: int) -> Tree:
        return [(0.02 * normal(inputs, outputs), np.zeros(outputs, np.float32))]

    def loss_of(p: Tree, tokens: Array, y: Array) -> Tree:
        x = p["wte"][tokens] + p["wpe"]
        for ln_1, c_attn, c_proj, ln_2, mlp in p["h"]:
            thirds = jnp.split(forward(c_attn, normalize(ln_1, x, (-1,))), 3, -1)
            q, k, v = (third.reshape(len(x), CONTEXT, HEADS, -1) for third in thirds)
            x += forward(c_proj, jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape))
            x += forward(mlp, normalize(ln_2, x, (-1,)), jax.nn.gelu)
        return cross_entropy(normalize(p["ln_f"], x, (-1,)) @ p["wte"].T, y)

    def block() -> Tree:
        mlp = projection(WIDTH, 4 * WIDTH) + projection(4 * WIDTH, WIDTH)
        return norm_weights(WIDTH), projection(WIDTH, 3 * WIDTH), projection(WIDTH, WIDTH), norm_weights(WIDTH), mlp

    tables = {"wte": 0.02 * normal(VOCABULARY, WIDTH), "wpe": 0.02 * normal(CONTEXT, WIDTH)}
    p = {**tables, "h": [block() for _ in range(LAYERS)], "ln_f": norm_weights(WIDTH)}
    adamw = optax.adamw(1e-3, weight_decay=0.01, mask=jax.tree.map(lambda weight: weight.ndim == 2, p))
    data = tuple(rng.integers(VOCABULARY, size=(2, 128, CONTEXT), dtype=np.int32))
    return supervised("scan", p, loss_of, optax.chain(optax.clip_by_global_norm(1), adamw), data, shuffled(128, 16, 1))


def many_gans(count: int) -> Run:
    """Each has its own weights, seed and order of the rows."""
    step, start = shallow.gan_parts()
    states = jax.tree.map(lambda *leaves: jnp.stack(leaves), *map(start, range(count)))
    run = jax.jit(jax.vmap(shallow.loop(step, "scan"), (0, None, 0)))
    x, batches = jax.device_put((0.5 * normal(1024, 2), np.stack([shuffled(1024, 64, 10) for _ in range(count)])))
    return lambda: run(states, x, batches)[1][0, -1]


def prepare(request: str) -> Trial:
    name, _, count = request.partition("*")
    if name in shallow.WORKLOADS and not count:
        return shallow.prepare(name, "scan")
    run = many_gans(int(count)) if count else {"cnn": cnn, "resnet": resnet, "gpt": gpt}[name]()
    return Trial(lambda: float(run()))


if __name__ == "__main__":
    serve(f"JAX {jax.__version__} on {jax.devices()[0].platform}", prepare)
