"""Reads what the test's recordEveryKind has logged, with TensorFlow Serving's own messages.

usage: check_sampled_log.py FILE

The model adds 100 to its input.
"""

import sys
import time
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2


def check(got: Any, want: Any) -> None:
    if got != want:
        sys.exit(f"got {got!r}, want {want!r}")


def x_of(example: Any) -> list[float]:
    return list(example.features.feature["x"].float_list.value)


def classes_of(result: Any) -> list[list[tuple[str, float]]]:
    return [[(c.label, c.score) for c in each.classes] for each in result.classifications]


def main(path: str) -> None:
    logs = [prediction_log_pb2.PredictionLog.FromString(record.numpy()) for record in tf.data.TFRecordDataset(path)]
    for log in logs:
        metadata = log.log_metadata
        check((metadata.model_spec.name, metadata.model_spec.version.value), ("m", 1))
        check((metadata.sampling_config.sampling_rate, list(metadata.saved_model_tags)), (1, ["serve"]))
        check(abs(metadata.timestamp_secs - time.time()) < 3600, True)
    rest, go, classify, regress, multi = logs

    for log, x, output_filter in (rest.predict_log, [1, 2], []), (go.predict_log, [3], ["y"]):
        check(log.request.model_spec.signature_name, "serving_default")
        check(list(log.request.output_filter), output_filter)
        check(tf.make_ndarray(log.request.inputs["x"]).tolist(), x)
        check(tf.make_ndarray(log.response.outputs["y"]).tolist(), [value + 100 for value in x])

    log = classify.classify_log
    check([x_of(example) for example in log.request.input.example_list.examples], [[4], [5]])
    check(classes_of(log.response.result), [[("low", 4), ("high", 104)], [("low", 5), ("high", 105)]])

    log = regress.regress_log
    check(x_of(log.request.input.example_list_with_context.context), [6])
    check([regression.value for regression in log.response.result.regressions], [106])

    log = multi.multi_inference_log
    tasks = [(task.model_spec.signature_name, task.method_name) for task in log.request.tasks]
    check(tasks, [("regress", "tensorflow/serving/regress"), ("classify", "tensorflow/serving/classify")])
    check([x_of(example) for example in log.request.input.example_list.examples], [[7]])
    check(log.response.results[0].regression_result.regressions[0].value, 107)
    check(classes_of(log.response.results[1].classification_result), [[("low", 7), ("high", 107)]])


if __name__ == "__main__":
    main(sys.argv[1])
