#!/usr/bin/env python3
"""Write the SavedModels that package optimize's tests load, into tf/optimize/testdata/NAME.

usage: make_optimize_fixtures.py

Each builder's docstring gives its signatures.
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from make_fixtures import REPO, Outputs, X, builder_v1, save, session, signature, traced, v1


def nested(path: str) -> None:
    """TF2, with variables in functions, branches and loops. x is float32 [?].

    serving_default: x -> y = (3x if sum(x) > 0, else -3x) + 4 * step + bias; step is 0.5, and bias 1
    set_bias:        value float32 [] -> bias, assigned in a branch of a nested function
    embed:           ids, more int64 [?] -> y [?,2] = rows[ids] - 2 * rows[more]; row i is [2i, 2i+1]
    checked:         x -> y = 3x, asserting that x is positive
    fill:            n int32 [] -> y [n] of 3s
    noisy:           x -> y = x + unseeded noise
    log:             file string [] -> size, after adding a dot to the file
    """
    m = tf.Module()
    m.w, m.step, m.bias = (tf.Variable(v, name=n) for n, v in (("w", 3.0), ("step", 0.5), ("bias", 1.0)))
    m.rows = tf.Variable(np.arange(8, dtype=np.float32).reshape(4, 2), name="rows")

    def inner(function: Any) -> Any:
        return tf.function(function, autograph=False)

    scale = inner(lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: m.w * x, lambda: -m.w * x))
    add_step = inner(lambda x: x + m.step)

    def repeat(body: Any, x: tf.Tensor) -> Any:
        return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, body(y)), (0, x))[1]

    def serve(x: tf.Tensor) -> Outputs:
        return {"y": repeat(lambda y: repeat(add_step, y), scale(x)) + m.bias}

    assign = inner(lambda v: tf.cond(v >= 0, lambda: m.bias.assign(v) + 0, m.bias.read_value))

    def checked(x: tf.Tensor) -> Outputs:
        tf.debugging.Assert(tf.reduce_all(x > 0), ["x must be positive"])
        return {"y": m.w * x}

    def log(file: tf.Tensor) -> Outputs:
        text = tf.io.read_file(file) + "."
        tf.io.write_file(file, text)
        return {"size": tf.strings.length(text)}

    save(
        path,
        m,
        serving_default=traced(serve, X),
        set_bias=traced(lambda value: {"bias": assign(value)}, tf.TensorSpec([], tf.float32, "value")),
        embed=traced(
            lambda ids, more: {"y": tf.gather(m.rows, ids) - 2 * tf.gather(m.rows + 0, more)},
            *(tf.TensorSpec([None], tf.int64, name) for name in ("ids", "more")),
        ),
        checked=traced(checked, X),
        fill=traced(lambda n: {"y": tf.fill([n], m.w)}, tf.TensorSpec([], tf.int32, "n")),
        noisy=traced(lambda x: {"y": x + tf.random.uniform(tf.shape(x))}, X),
        log=traced(log, tf.TensorSpec([], tf.string, "file")),
    )


def layers(path: str) -> None:
    """TF2, with three layers that fold and two that must not. x float32 [?,4,4,2] -> y, shared, rows."""
    rng, m = np.random.default_rng(0), tf.Module()
    shapes = [(3, 3, 2, 3), *[(3,)] * 4, (2, 2, 3, 2), (1, 1, 1, 6), (6,), (96, 5), *[(5,)] * 3, (5, 5), (5, 1, 1)]
    m.weights = [tf.Variable(rng.uniform(0.5, 1.5, shape).astype(np.float32)) for shape in shapes]

    def serve(x: tf.Tensor) -> Outputs:
        conv, gamma, beta, mean, variance, depthwise, scale, shift, dense, bias, centre, spread, square, tall = (
            m.weights
        )
        h = tf.nn.conv2d(x, conv, 1, "SAME")
        h = tf.nn.relu(v1.nn.fused_batch_norm(h, gamma, beta, mean, variance, 0.1, is_training=False)[0])
        h = tf.nn.relu(shift + scale * tf.nn.depthwise_conv2d(h, depthwise, [1, 1, 1, 1], "SAME"))
        y = (tf.nn.bias_add(tf.reshape(h, [-1, 96]) @ dense, bias) - centre) / spread
        shared = y @ square
        return {"y": y, "shared": shared * bias + shared, "rows": ((y + 1) @ square) * tall}

    save(path, m, serving_default=traced(serve, tf.TensorSpec([None, 4, 4, 2], tf.float32, "x")))


def edges(path: str) -> None:
    """TF2, with ops that XLA or a rewrite computes otherwise on some values. x is float32 [?,3].

    Each signature first takes x through enough small ops that compiling pays, and that change no value.

    serving_default: x -> max, argmax (of each row), bucket (at 0 and 1), byte (a cast), floor (of x / 41, a variable)
    half:            x -> y = x * 3 / 7, computed in float16
    """
    m = tf.Module()
    m.one, m.width = tf.Variable(1.0, name="one"), tf.Variable(41.0, name="width")

    def deep(x: tf.Tensor) -> Any:
        one = tf.cast(m.one, x.dtype)
        for _ in range(40):
            x = tf.negative(x * one)
        return x

    def serve(x: tf.Tensor) -> Outputs:
        x = deep(x)
        return {
            "max": tf.reduce_max(x, 1),
            "argmax": tf.argmax(x, 1),
            "bucket": tf.raw_ops.Bucketize(input=x, boundaries=[0, 1]),
            "byte": tf.cast(x, tf.uint8),
            "floor": tf.floor(x / m.width),
        }

    def half(x: tf.Tensor) -> Outputs:
        return {"y": tf.cast(deep(tf.cast(x, tf.float16)) * 3 / 7, tf.float32)}

    spec = tf.TensorSpec([None, 3], tf.float32, "x")
    save(path, m, serving_default=traced(serve, spec), half=traced(half, spec))


def frames(path: str) -> None:
    """TF1's control flow. x float32 [?] -> y = 8x + offset, where the main op sets offset to 5."""
    v1.disable_control_flow_v2()
    with session() as sess:
        two, offset = (
            v1.Variable(2.0, name="two", use_resource=True),
            v1.Variable(0.0, name="offset", use_resource=False),
        )
        x = v1.placeholder(tf.float32, [None], "x")
        y = v1.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * two), (0, x))[1]
        y = v1.cond(tf.size(x) > 0, lambda: y + offset, lambda: y)
        builder_v1(
            path, sess, {"serving_default": signature({"x": x}, {"y": y})}, main_op=v1.assign(offset, 5.0).op
        ).save()


def main() -> None:
    """Write every fixture. frames comes last, since it changes how control flow is built."""
    for build in (nested, layers, edges, frames):
        target = REPO / "tf" / "optimize" / "testdata" / build.__name__
        shutil.rmtree(target, ignore_errors=True)
        build(str(target))
        Path(target, "fingerprint.pb").unlink(missing_ok=True)
        shutil.rmtree(target / "assets", ignore_errors=True)
        if any(p.encode() in Path(target, "saved_model.pb").read_bytes() for p in (str(REPO), sys.prefix)):
            sys.exit(f"{target} holds a path of this machine")


if __name__ == "__main__":
    main()
