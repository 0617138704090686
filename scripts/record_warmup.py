"""Writes the warm-up file that tf/serve's tests replay, with TensorFlow Serving's own messages.

usage: record_warmup.py tf/serve/testdata/warmup_requests

It needs requirements.txt and requirements-serving.txt. The requests suit the
model that the tests' servingModel builds.
"""

import sys
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2


def set_features(example: Any, **features: float) -> None:
    for name, value in features.items():
        example.features.feature[name].float_list.value.append(value)


def records() -> list[Any]:
    predict, untyped, classify, regress, multi = logs = [prediction_log_pb2.PredictionLog() for _ in range(5)]

    request = predict.predict_log.request
    request.model_spec.name = "another_name"
    request.model_spec.version.value = 99
    request.inputs["x"].CopyFrom(tf.make_tensor_proto([1.0, 2.0, 5.0]))
    request.output_filter.append("y")
    predict.predict_log.response.outputs["y"].CopyFrom(tf.make_tensor_proto(0.0))

    untyped.log_metadata.saved_model_tags.append("serve")

    request = classify.classify_log.request
    request.model_spec.signature_name = "classify"
    set_features(request.input.example_list.examples.add(), x=3)

    request = regress.regress_log.request
    request.model_spec.signature_name = "regress"
    with_context = request.input.example_list_with_context
    set_features(with_context.context, x=4)
    set_features(with_context.examples.add(), other=5)
    set_features(with_context.examples.add(), x=6)

    request = multi.multi_inference_log.request
    for method in ("classify", "regress"):
        request.tasks.add(method_name=f"tensorflow/serving/{method}").model_spec.signature_name = method
    set_features(request.input.example_list.examples.add(), x=7)
    return logs


def main(path: str) -> None:
    with tf.io.TFRecordWriter(path) as writer:
        for record in records():
            writer.write(record.SerializeToString(deterministic=True))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
