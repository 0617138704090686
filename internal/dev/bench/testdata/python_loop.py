"""The Python baseline: a SavedModel's signature in a loop, from NumPy arrays to NumPy arrays.

usage: python_loop.py FOLDER

FOLDER holds model/ and input.json. Standard input and output are as in c_loop.c, with one thread.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import tensorflow as tf


def main(folder: Path) -> None:
    model = tf.saved_model.load(str(folder / "model"))
    serve = model.signatures["serving_default"]
    specs = serve.structured_input_signature[1]
    lists = json.loads((folder / "input.json").read_text(encoding="utf-8"))["inputs"]
    arrays = {name: np.array(values, specs[name].dtype.as_numpy_dtype) for name, values in lists.items()}
    for line in sys.stdin:
        start = time.perf_counter_ns()
        for _ in range(int(line.split()[0])):
            for output in serve(**{name: tf.constant(array) for name, array in arrays.items()}).values():
                output.numpy()
        print(time.perf_counter_ns() - start, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
