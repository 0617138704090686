"""Prints the device part of the ConfigProto that Python builds for each GPU setting.

Usage: record_gpu_configs.py > internal/native/settings/testdata/python_configs.json

Python is told of one CPU and two GPUs, either a plugin's or built in as CUDA's
are. It only builds the message, so no such hardware is needed.
"""

import json
from collections.abc import Callable
from typing import Any
from unittest import mock

from google.protobuf import json_format
from tensorflow.python.eager import context

CPUS = [b"/physical_device:CPU:0"]
GPUS = [b"/physical_device:GPU:0", b"/physical_device:GPU:1"]
FIELDS = ("deviceCount", "gpuOptions", "pluggableDeviceOptions")
Part = context.LogicalDeviceConfiguration
Step = Callable[[Any, list[Any]], object]


def grow_second_alone(ctx: Any, gpus: list[Any]) -> None:
    ctx.set_visible_devices(gpus[1:], "GPU")
    ctx.set_memory_growth(gpus[1], True)


def split_cpu(ctx: Any, _: list[Any]) -> None:
    ctx.set_logical_device_configuration(ctx.list_physical_devices("CPU")[0], [Part()] * 3)


def split_ranked(ctx: Any, gpus: list[Any]) -> None:
    ctx.set_logical_device_configuration(gpus[0], [Part(64, -1, 1), Part(128, 0, 0)])
    ctx.set_logical_device_configuration(gpus[1], [Part(32, 0, 0)])


COMMON: dict[str, Step] = {
    "default": lambda ctx, gpus: None,
    "growth": lambda ctx, gpus: [ctx.set_memory_growth(gpu, True) for gpu in gpus],
    "no growth": lambda ctx, gpus: [ctx.set_memory_growth(gpu, False) for gpu in gpus],
    "second alone with growth": grow_second_alone,
    "none visible": lambda ctx, gpus: ctx.set_visible_devices([], "GPU"),
    "three CPUs": split_cpu,
}
BUILT_IN: dict[str, Step] = {
    "limit": lambda ctx, gpus: ctx.set_logical_device_configuration(gpus[1], [Part(64)]),
    "split": lambda ctx, gpus: ctx.set_logical_device_configuration(gpus[0], [Part(64), Part(128)]),
    "ranked": split_ranked,
}


def record(step: Step, pluggable: list[bytes]) -> dict[str, Any]:
    with mock.patch.multiple(
        context.pywrap_tfe,
        TF_ListPhysicalDevices=lambda: CPUS + GPUS,
        TF_ListPluggablePhysicalDevices=lambda: pluggable,
    ):
        ctx = context.Context()
        step(ctx, ctx.list_physical_devices("GPU"))
        config = json_format.MessageToDict(ctx.config)
    return {field: config[field] for field in FIELDS}


def main() -> None:
    configs = {f"plugin/{name}": record(step, GPUS) for name, step in COMMON.items()}
    configs |= {f"built in/{name}": record(step, []) for name, step in (COMMON | BUILT_IN).items()}
    print(json.dumps(configs, indent=1, sort_keys=True))


if __name__ == "__main__":
    main()
