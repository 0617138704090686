#!/usr/bin/env python3
"""Write the small SavedModels that the tests of batching load, into testdata/models/NAME.

usage: make_batching_fixtures.py [NAME...]

  mixes_*    Rows are not independent, so merging calls would give wrong answers.
  rowwise_*  Each output row depends on its own input row alone.

Each model has the signature serving_default, with one output, y. Beside it, cases.json lists
{"inputs": ..., "outputs": ...} as the REST API spells them, each run alone in Python.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import make_fixtures
import numpy as np
import tensorflow as tf
from tensorflow.compiler.mlir.stablehlo import stablehlo
from tensorflow.compiler.tf2xla.python import xla

Inputs = dict[str, Any]

RANDOM = np.random.default_rng(12)


def floats(*shape: int) -> Any:
    """Draw nested lists of short decimals."""
    return RANDOM.standard_normal(shape).round(2).tolist()


def drawn(*shapes: tuple[int, ...]) -> list[Inputs]:
    """Draw four cases of each shape."""
    return [{"x": floats(*shape)} for shape in shapes for _ in range(4)]


def given(*values: Any) -> list[Inputs]:
    """Make a case of each value."""
    return [{"x": x} for x in values]


def dense(*shape: int | None, dtype: tf.DType = tf.float32) -> tf.TensorSpec:
    """Describe the input x."""
    return tf.TensorSpec(shape, dtype, "x")


@dataclass
class Model:
    """A function of x and a 4 by 4 variable, with the requests to record."""

    function: Callable[[Any, tf.Variable], tf.Tensor]
    spec: tf.TypeSpec
    cases: list[Inputs]


def call_module(body: str, x: tf.Tensor) -> tf.Tensor:
    """Run StableHLO that turns %x into %y, both float32 [?], as an export from JAX would."""
    text = f"""module @m attributes {{jax.uses_shape_polymorphism = true}} {{
      func.func public @main(%x: tensor<?xf32>) -> tensor<?xf32> {{
        {body}
        return %y : tensor<?xf32>
      }}
    }}"""
    module = stablehlo.serialize_portable_artifact_str(text, stablehlo.get_minimum_version())
    return xla.call_module([x], version=9, module=module, Tout=[tf.float32], Sout=[(None,)], platforms=["CPU"])[0]


WORDS = dense(None, dtype=tf.string)
SQUARE = "%y = stablehlo.multiply %x, %x : tensor<?xf32>"
REVERSE = "%y = stablehlo.reverse %x, dims = [0] : tensor<?xf32>"

MODELS = {
    # The counts of words add up to the counts of rows, so the output's size gives nothing away.
    "mixes_flat_tokens": Model(
        lambda x, _: tf.strings.split(x).values, WORDS, given(["a b"], [""], ["c d"], [""], ["e"])
    ),
    "mixes_padded_output": Model(
        lambda x, _: tf.strings.split(x).to_tensor(), WORDS, given(["a"], ["b c d"], ["e f"], ["g", "h i"])
    ),
    "mixes_time_major": Model(
        lambda x, _: tf.transpose(x, [1, 0, 2]), dense(None, None, 3), drawn((1, 2, 3), (2, 2, 3), (1, 4, 3))
    ),
    "mixes_listwise": Model(
        lambda x, _: tf.nn.softmax(tf.reduce_sum(x, 1), axis=0), dense(None, 4), drawn((3, 4), (1, 4))
    ),
    "mixes_no_batch_axis": Model(
        lambda x, _: tf.nn.avg_pool2d(x[None], 3, 1, "SAME")[0], dense(None, None, 3), drawn((3, 2, 3))
    ),
    "mixes_image_mean": Model(lambda x, _: x - tf.reduce_mean(x), dense(None, None, 3), drawn((2, 1, 3))),
    # The signature takes x (indices), x_1 (values) and x_2 (dense shape).
    "mixes_sparse_parts": Model(
        tf.sparse.sparse_dense_matmul,
        tf.SparseTensorSpec([None, 4], tf.float32),
        [
            {"x": indices, "x_1": floats(len(indices)), "x_2": [4, 4]}
            for indices in ([[0, 1], [2, 3]], [[1, 0], [1, 2]], [[3, 3]], [[0, 0], [1, 1], [3, 2]])
        ],
    ),
    # The signature takes x (values) and x_1 (row splits). The cases have as many of one as of the other.
    "mixes_ragged_parts": Model(
        lambda x, _: tf.gather(x.values, x.row_splits // 2),
        tf.RaggedTensorSpec([None, None], tf.float32),
        [{"x": floats(len(splits)), "x_1": splits} for splits in ([0, 2], [0, 1, 3], [0, 2], [0, 3, 3])],
    ),
    "mixes_xla_module": Model(lambda x, _: call_module(REVERSE, x), dense(None), drawn((1,), (2,))),
    "rowwise_dense": Model(lambda x, w: tf.nn.softmax(x @ w), dense(None, 4), drawn((1, 4), (2, 4))),
    "rowwise_ragged_sum": Model(
        lambda x, _: tf.reduce_sum(tf.strings.length(tf.strings.split(x)), 1),
        WORDS,
        given(["a bc"], [""], ["defg"], ["h", "ij k lm"]),
    ),
    "rowwise_xla_module": Model(lambda x, _: call_module(SQUARE, x), dense(None), drawn((1,), (2,))),
}


def export(model: Model, weights: Any, path: str) -> None:
    """Save the model, and record what the saved signature answers to each case."""
    m = tf.Module()
    m.w = tf.Variable(weights, name="w")
    serve = make_fixtures.traced(lambda x: {"y": model.function(x, m.w)}, model.spec)
    make_fixtures.save(path, m, serving_default=serve)

    loaded = tf.saved_model.load(path)
    signature = loaded.signatures["serving_default"]
    specs = signature.structured_input_signature[1]
    lines = []
    for case in model.cases:
        y = signature(**{name: tf.constant(value, specs[name].dtype) for name, value in case.items()})["y"]
        lines.append(json.dumps({"inputs": case, "outputs": y.numpy().tolist()}, default=bytes.decode))
    Path(path, "cases.json").write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def main(names: list[str]) -> None:
    """Write the named fixtures, or all of them."""
    if any(name not in MODELS for name in names):
        sys.exit(f"{__doc__}\nThe fixtures are {', '.join(MODELS)}.")
    weights = floats(4, 4)
    for name in names or MODELS:
        make_fixtures.write_fixture(name, partial(export, MODELS[name], weights))


if __name__ == "__main__":
    main(sys.argv[1:])
