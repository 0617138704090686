"""Calls a server with Triton's Python client over each transport, for tf/serve/openinference's tests.

usage: check_open_inference.py HTTP_ADDRESS GRPC_ADDRESS REFERENCE_DIR...

It needs requirements.txt and requirements-serving.txt. The server must have the fixtures dtypes,
two_inputs and affine (at the versions 1, labelled stable, and 3), and each reference model by its
folder's name. Those are compared with the answers that Python TensorFlow left in their folders.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException, np_to_triton_dtype, triton_to_np_dtype


@dataclass
class Transport:
    """One way to use the client. binary matters only over HTTP."""

    name: str
    module: Any
    client: Any
    binary: bool = True

    @property
    def is_http(self) -> bool:
        return self.module is tritonclient.http

    def infer(self, model: str, inputs: dict[str, Any], outputs: list[str], **options: Any) -> Any:
        encoding = {"binary_data": self.binary} if self.is_http else {}
        tensors = []
        for name, value in inputs.items():
            tensor = self.module.InferInput(name, list(value.shape), np_to_triton_dtype(value.dtype))
            tensor.set_data_from_numpy(value, **encoding)
            tensors.append(tensor)
        wanted = [self.module.InferRequestedOutput(name, **encoding) for name in outputs]
        return self.client.infer(model, tensors, outputs=wanted or None, **options)

    def as_json(self, method: Any, *args: Any, **options: Any) -> Any:
        """Call a method whose reply is a message over gRPC."""
        return method(*args, **options) if self.is_http else method(*args, as_json=True, **options)


def assert_same(got: Any, want: Any) -> None:
    assert got.shape == want.shape and got.dtype == want.dtype, (got, want)
    if want.dtype == object:  # The client gives text for JSON, and bytes otherwise.
        assert [s.encode() if isinstance(s, str) else s for s in got.flat] == list(want.flat), (got, want)
    else:
        assert got.tobytes() == want.tobytes(), (got, want)


def check_descriptions(t: Transport) -> None:
    client = t.client
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("affine") and client.is_model_ready("affine", "1")
    assert not client.is_model_ready("affine", "2") and not client.is_model_ready("none")
    server = t.as_json(client.get_server_metadata)
    assert server["name"] == "tflow" and server["extensions"] == ["binary_tensor_data"], server
    model = t.as_json(client.get_model_metadata, "affine")
    assert model["versions"] == ["1", "3"] and model["platform"] == "tensorflow_savedmodel", model
    inputs = t.as_json(client.get_model_metadata, "two_inputs")["inputs"]
    described = [(i["name"], i["datatype"], [int(size) for size in i["shape"]]) for i in inputs]
    assert described == [("a", "FP32", [-1, 4]), ("b", "FP32", [-1, 2])], inputs
    many = t.as_json(client.get_model_metadata, "two_inputs", headers={"signature-name": "many"})
    assert len(many["outputs"]) == 12, many


def check_datatypes(t: Transport) -> None:
    cases = {"bool": np.array([[True], [False]])}
    for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"):
        cases[name] = np.array([[np.iinfo(name).min, np.iinfo(name).max]], name)
    for name in ("float16", "float32", "float64"):
        limits = np.finfo(name)
        cases[name] = np.array([limits.min, limits.smallest_subnormal, 0.1, -0.0, np.inf, np.nan], name)
    cases["string"] = np.array([[b"", '東京\n"'.encode()]], object)
    if t.binary:  # The client cannot put these in JSON.
        cases["bfloat16"] = np.array([1.5, -3e38], ml_dtypes.bfloat16)
        cases["string"] = np.array([[b"", b"\xff\x00a"]], object)
    for name, x in cases.items():
        assert_same(t.infer("dtypes", {"x": x}, ["y"], parameters={"signature_name": name}).as_numpy("y"), x)
    for shape in ((), (0, 3)):
        x = np.full(shape, 7, np.int32)
        assert_same(t.infer("dtypes", {"x": x}, ["y"], headers={"signature-name": "int32"}).as_numpy("y"), x)


def check_requests(t: Transport) -> None:
    x = np.arange(2000, dtype=np.float32)
    for asked, answers in (("", "3"), ("1", "1"), ("stable", "1")):
        reply = t.as_json(t.infer("affine", {"x": x}, ["y"], model_version=asked, request_id="r-1").get_response)
        assert (reply["model_name"], reply["model_version"], reply["id"]) == ("affine", answers, "r-1"), reply
    keys = ["compression_algorithm"]
    if t.is_http:
        keys = ["request_compression_algorithm", "response_compression_algorithm"]
    for algorithm in ("gzip", "deflate"):
        assert_same(t.infer("affine", {"x": x}, ["y"], **dict.fromkeys(keys, algorithm)).as_numpy("y"), x / 2 + 2)
    for outputs, numbers in ((["output_7", "output_2"], {7, 2}), ([], set(range(12)))):
        result = t.infer("two_inputs", {"x": x}, outputs, parameters={"signature_name": "many"})
        assert len(t.as_json(result.get_response)["outputs"]) == len(numbers)
        for i in numbers:
            assert_same(result.as_numpy(f"output_{i}"), x + i)


def check_errors(t: Transport) -> None:
    x = np.zeros(2, np.float32)
    for model, value, http_status, grpc_status, words in (
        ("none", x, "404", "NOT_FOUND", "no model"),
        ("affine", x.astype(np.int64), "400", "INVALID_ARGUMENT", "takes FP32"),
        ("affine", x.reshape(1, 2), "400", "INVALID_ARGUMENT", "shape"),
    ):
        try:
            t.infer(model, {"x": value}, [])
        except InferenceServerException as error:
            assert error.status() == (http_status if t.is_http else f"StatusCode.{grpc_status}"), error
            assert words in error.message(), error
        else:
            raise AssertionError(f"no error that says {words}")


def check_reference(t: Transport, folder: Path) -> None:
    given = json.loads((folder / "input.json").read_bytes())["inputs"]
    expected = json.loads((folder / "expected.json").read_bytes())["outputs"]
    entries = t.as_json(t.client.get_model_metadata, folder.name)["inputs"]
    inputs = {i["name"]: np.array(given[i["name"]], triton_to_np_dtype(i["datatype"])) for i in entries}
    result = t.infer(folder.name, inputs, list(expected))
    for name, want in expected.items():
        got = result.as_numpy(name)
        if got.dtype == object:
            assert_same(got, np.char.encode(want).astype(object))
        else:
            np.testing.assert_allclose(got, np.array(want, got.dtype), rtol=1e-4, atol=1e-5, strict=True)


def main(http_address: str, grpc_address: str, *references: str) -> None:
    http, grpc = tritonclient.http, tritonclient.grpc
    with http.InferenceServerClient(http_address) as web, grpc.InferenceServerClient(grpc_address) as rpc:
        for t in (
            Transport("HTTP with JSON", http, web, binary=False),
            Transport("HTTP with binary data", http, web),
            Transport("gRPC", grpc, rpc),
        ):
            for check in (check_descriptions, check_datatypes, check_requests, check_errors):
                check(t)
            for folder in references:
                check_reference(t, Path(folder))
            print(f"{t.name}: ok")


if __name__ == "__main__":
    main(*sys.argv[1:])
