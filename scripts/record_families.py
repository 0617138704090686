"""Records what Python TensorFlow gives for family_cases.py, over every dtype with a kernel.

usage: record_families.py internal/dev/families/testdata [FAMILY...]

Each family becomes a file with one case to a line; internal/dev/families/case_test.go describes a case.
"""

import dataclasses
import inspect
import json
import multiprocessing
import sys
import urllib.parse
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from family_cases import FAMILIES, Body, Operand, Template, y
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.python.framework import kernels, op_def_registry

FORMAT = 1
DEVICES = {"native": ["CPU", "DEFAULT"], "xla": ["XLA_CPU_JIT"]}
# The dtypes that have Go values, with the ones to prefer first.
DTYPES = [tf.as_dtype(number) for number in [1, 3, 2, *range(4, 20), 22, 23, 24, 25, 29, 30]]
INDEX_ATTRS = {"Tidx", "Tindices", "Index", "Tnumsegments", "Tsegmentids", "Taxis", "Tlen", "Tlabels"}

Types = dict[str, tf.DType]


@dataclasses.dataclass
class Value:
    """A tensor that can be sent to another process."""

    dtype: tf.DType
    array: Any
    role: str = ""

    @classmethod
    def of(cls, operand: Operand, dtype: tf.DType) -> "Value":
        dtype = operand.dtype or dtype
        storage = dtype.name.removeprefix("q") if dtype.is_quantized else dtype.as_numpy_dtype
        return cls(dtype, np.array(operand.values(dtype)).astype(storage), operand.role)

    def tensor(self) -> tf.Tensor:
        return tf.constant(self.array.view(self.dtype.as_numpy_dtype), self.dtype)

    def __str__(self) -> str:
        head = f"{self.role} {self.dtype.name}[{','.join(map(str, self.array.shape))}]".strip()
        return " ".join([head, *map(self.element, self.array.flat)])

    def element(self, value: Any) -> str:
        if self.dtype == tf.string:
            return "'" + urllib.parse.quote(value)
        if self.dtype.is_complex:
            return f"{value.real!s},{value.imag!s}"
        if self.dtype.is_floating:
            return str(value if self.dtype == tf.float64 else np.float32(value)).removesuffix(".0")
        return str(int(value))


@dataclasses.dataclass
class Function:
    args: list[Value]
    results: Any


@dataclasses.dataclass
class Case:
    op: str
    types: Types
    attrs: dict[str, Any]
    inputs: list[Any]


def type_attrs(definition: Any) -> list[Any]:
    """Returns the op's type attributes, with the one that its data has first."""
    attrs = [attr for attr in definition.attr if attr.type in ("type", "list(type)")]
    return sorted(attrs, key=lambda attr: attr.name in INDEX_ATTRS)


def kernel_types(op: str, mode: str) -> list[dict[str, list[tf.DType]]]:
    """Returns, for each of the op's kernels, the dtypes that each attribute may have."""
    found = []
    for kernel in kernels.get_registered_kernels_for_op(op).kernel:
        if kernel.device_type in DEVICES[mode] and not kernel.label:
            limits = {c.name: c.allowed_values.list.type for c in kernel.constraint}
            allowed = {}
            for attr in type_attrs(op_def_registry.get(op)):
                lists = [limits.get(attr.name), attr.allowed_values.list.type or None]
                allowed[attr.name] = [t for t in DTYPES if all(n is None or t.as_datatype_enum in n for n in lists)]
            found.append(allowed)
    return found


def accepts(kernel: dict[str, list[tf.DType]], types: Types) -> bool:
    return all(dtype in kernel[name] for name, dtype in types.items())


def sweep(template: Template, mode: str, main_only: bool) -> Iterator[Types]:
    """Yields enough assignments for each attribute to take every dtype that has a kernel."""
    attrs = type_attrs(op_def_registry.get(template.op))
    free = [attr for attr in attrs if attr.name not in template.attrs]
    available = kernel_types(template.op, mode)
    if available and not free:
        yield {}
    for swept in free[:1] if main_only else free:
        for dtype in DTYPES:
            options = []
            for kernel in available:
                types = {attr.name: usual(attr, kernel[attr.name]) for attr in free} | {swept.name: dtype}
                for attr in attrs:
                    if attr not in free:
                        given = resolve(template.attrs[attr.name], types[free[0].name])
                        types[attr.name] = given[0] if isinstance(given, list) else given
                if accepts(kernel, types):
                    options.append(types)
            if options:
                yield min(options, key=lambda types: [DTYPES.index(t) for t in types.values()])


def usual(attr: Any, allowed: list[tf.DType]) -> tf.DType:
    if attr.name in INDEX_ATTRS:
        allowed = [dtype for dtype in allowed if dtype in (tf.int32, tf.int64)] or allowed
    return allowed[0] if allowed else tf.float32


def resolve(attr: Any, main: tf.DType) -> Any:
    if isinstance(attr, Operand):
        return Value.of(attr, main)
    if isinstance(attr, Body):
        return Function([Value.of(arg, main) for arg in attr.args], attr.results)
    return attr(main) if callable(attr) else attr


def instantiate(template: Template, types: Types) -> Case:
    definition = op_def_registry.get(template.op)
    main = tf.float32 if template.op == "VariableShape" else next(iter(types.values()), tf.float32)
    inputs: list[Any] = []
    inferred = set()
    for arg, operand in zip(definition.input_arg, template.inputs, strict=True):
        inferred.add(name := arg.type_attr or arg.type_list_attr)
        dtype = types[name] if name else main if arg.type == tf.resource else tf.as_dtype(arg.type)
        inputs.append([Value.of(o, dtype) for o in operand] if isinstance(operand, list) else Value.of(operand, dtype))
    attrs = types | {name: resolve(attr, main) for name, attr in template.attrs.items()}
    return Case(template.op, types, {name: attr for name, attr in attrs.items() if name not in inferred}, inputs)


def apply(op: str, inputs: list[Any], attrs: dict[str, Any]) -> list[tf.Tensor]:
    if op == "Const":
        return [attrs["value"].tensor()]
    wrapper = getattr(tf.raw_ops, op, None) or getattr(gen_xla_ops, op)
    # Python renames some arguments, and reorders others.
    known = list(inspect.signature(wrapper).parameters)
    names = [arg.name if arg.name in known else known[i] for i, arg in enumerate(op_def_registry.get(op).input_arg)]
    results = wrapper(**dict(zip(names, inputs, strict=True)), **attrs)
    return [result for result in tf.nest.flatten(results) if tf.is_tensor(result)]


def concrete(function: Function) -> Any:
    def body(*args: tf.Tensor) -> list[tf.Tensor]:
        return [apply(op, [args[i] for i in positions], {})[0] for op, *positions in function.results]

    specs = [tf.TensorSpec(arg.array.shape, arg.dtype) for arg in function.args]
    return tf.function(body, autograph=False).get_concrete_function(*specs)


def argument(value: Value) -> tf.Tensor:
    if value.role != "variable":
        return value.tensor()
    return tf.Variable(value.tensor()).handle


def describe(tensors: list[tf.Tensor]) -> list[str]:
    return [str(Value(t.dtype, np.asarray(t.numpy(), object if t.dtype == tf.string else None))) for t in tensors]


def forward(case: Case, compiled: bool) -> dict[str, Any]:
    values = tf.nest.flatten(case.inputs)
    attrs = {name: concrete(attr) if isinstance(attr, Function) else attr for name, attr in case.attrs.items()}

    def body(*args: tf.Tensor) -> list[tf.Tensor]:
        flat = [value.tensor() if value.role == "const" else arg for value, arg in zip(values, args, strict=True)]
        return apply(case.op, tf.nest.pack_sequence_as(case.inputs, flat), attrs)

    args = [argument(value) for value in values]
    results = (tf.function(body, jit_compile=True, autograph=False) if compiled else body)(*args)
    for value, arg in zip(values, args, strict=True):
        if value.role == "variable" and not results:
            results.append(tf.raw_ops.ReadVariableOp(resource=arg, dtype=value.dtype))
    return {"want": describe(results)}


def unless_zero(a: tf.Tensor, b: tf.Tensor, function: Any) -> tf.Tensor:
    return tf.where(a == 0, tf.zeros_like(a), function(a, tf.where(a == 0, tf.ones_like(b), b)))


# Python's gradients of these ops omit the conjugate that its Mul takes, so for
# complex numbers it differentiates the same function written in other ops.
COMPLEX_FORMULAS: dict[str, Any] = {
    "MulNoNan": lambda a, b: a * b,
    "SquaredDifference": lambda a, b: tf.math.conj(a - b) * (a - b),
    "Xdivy": lambda a, b: unless_zero(a, b, tf.divide),
    "Xlogy": lambda a, b: unless_zero(a, b, lambda a, b: a * tf.math.log(b)),
    "Xlog1py": lambda a, b: unless_zero(a, b, lambda a, b: a * tf.math.log1p(b)),
    "Cumprod": lambda a, axis, **attrs: tf.exp(tf.cumsum(tf.math.log(a), axis, **attrs)),
}


def backward(case: Case) -> dict[str, Any]:
    args = [value.tensor() for value in tf.nest.flatten(case.inputs)]
    with tf.GradientTape() as tape:
        tape.watch([arg for arg in args if arg.dtype.is_floating or arg.dtype.is_complex])
        result = apply(case.op, tf.nest.pack_sequence_as(case.inputs, args), case.attrs)[0]
        if result.dtype.is_complex and case.op in COMPLEX_FORMULAS:
            original, result = result, COMPLEX_FORMULAS[case.op](*args, **case.attrs)
            np.testing.assert_allclose(result, original, atol=1e-5)
    upstream = Value.of(y(*result.shape), result.dtype)
    gradients = tape.gradient(result, args, upstream.tensor())
    by = [i for i, gradient in enumerate(gradients) if gradient is not None]
    return {"upstream": str(upstream), "by": by, "want": describe([tf.convert_to_tensor(gradients[i]) for i in by])}


def outcome(case: Case, mode: str) -> dict[str, Any]:
    try:
        return backward(case) if mode == "gradient" else forward(case, mode == "xla")
    except tf.errors.OpError as error:
        print("refused:", case.op, mode, *(t.name for t in case.types.values()), error.message[:300], file=sys.stderr)
        return {"refused": type(error).__name__.removesuffix("Error")}
    except (TypeError, ValueError, LookupError) as error:
        print("unbuilt:", case.op, mode, *(t.name for t in case.types.values()), str(error)[:300], file=sys.stderr)
        return {"refused": "unbuilt"}


def is_garbled(case: Case, mode: str) -> bool:
    """Tells whether TensorFlow would return uninitialised memory."""
    if case.op == "XlaSelfAdjointEig" and case.types["T"].is_complex:
        return True  # The eigenvalues are real, and fill half of their tensor.
    # XLA packs two 4-bit integers into a byte, and TensorFlow does not.
    return (mode == "xla" or case.op.startswith("Xla")) and any(t.name.endswith("int4") for t in case.types.values())


class Worker:
    """Runs cases in another process, since TensorFlow aborts on a few."""

    def __init__(self) -> None:
        self.pool = self.start()

    @staticmethod
    def start() -> ProcessPoolExecutor:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tensorflow"])
        return ProcessPoolExecutor(1, context)

    def run(self, case: Case, mode: str) -> dict[str, Any]:
        if is_garbled(case, mode):
            return {"refused": "garbled"}
        try:
            return self.pool.submit(outcome, case, mode).result()
        except BrokenProcessPool:
            print("aborts:", case.op, mode, *(t.name for t in case.types.values()), file=sys.stderr)
            self.pool = self.start()
            return {"refused": "aborts"}


def record(worker: Worker, template: Template, is_gradient: bool) -> Iterator[dict[str, Any]]:
    modes = ["native"] if is_gradient else list(DEVICES)
    assignments = {str(types): types for mode in modes for types in sweep(template, mode, is_gradient)}
    for types in assignments.values():
        main = next(iter(types.values()), tf.float32)
        if is_gradient and not (main.is_floating or main.is_complex):
            continue
        case = instantiate(template, types)
        line = {name: value for name, value in vars(case).items() if value}
        for mode in modes:
            if any(accepts(kernel, types) for kernel in kernel_types(case.op, mode)):
                line[mode] = worker.run(case, "gradient" if is_gradient else mode)
        if "want" in line.get("xla", {}) and line["xla"] == line.get("native"):
            line["xla"] = {"same": True}
        yield line


def to_json(value: Any) -> Any:
    if isinstance(value, Function):
        return vars(value)
    return value.name if isinstance(value, tf.DType) else str(value)


def main() -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(FAMILIES):
        sys.exit(f"{__doc__}\nThe families are {', '.join(FAMILIES)}.")
    # XLA registers its kernels when it first compiles.
    tf.function(tf.negative, jit_compile=True)(tf.ones([]))
    worker = Worker()
    for family in sys.argv[2:] or FAMILIES:
        lines = [{"format": FORMAT, "tensorflow": tf.__version__}]
        lines += [line for template in FAMILIES[family] for line in record(worker, template, family == "gradient")]
        text = "".join(json.dumps(line, default=to_json, separators=(",", ":")) + "\n" for line in lines)
        Path(sys.argv[1], family + ".jsonl").write_text(text)


if __name__ == "__main__":
    main()
