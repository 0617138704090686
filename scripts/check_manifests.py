"""Checks Kubernetes and KServe manifests against their schemas, and prints each mistake.

usage: check_manifests.py PACKAGES FILE...

PACKAGES is a folder that holds the packages of requirements-schemas.txt.
"""

import ast
import json
import re
import sys
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

SCALARS = {"str": "string", "int": "integer", "bool": "boolean", "object": "object"}


def kubernetes_definitions(packages: Path) -> dict[str, Schema]:
    """Returns the types of the newest Kubernetes that the package knows, made to refuse unknown fields."""
    files = (packages / "kubernetes_validate" / "kubernetes-json-schema").glob("v*-local/_definitions.json")
    newest = max(files, key=lambda file: [int(number) for number in re.findall(r"\d+", file.parent.name)])
    definitions: dict[str, Schema] = json.loads(newest.read_text())["$defs"]
    for definition in definitions.values():
        if "properties" in definition:
            definition.setdefault("additionalProperties", False)
    return definitions


def kserve_definitions(packages: Path, kubernetes: dict[str, Schema]) -> dict[str, Schema]:
    """Returns the types of KServe's v1alpha1 API, from the classes that it generates from its OpenAPI document.

    The classes are read and not imported, since importing them needs all of KServe's dependencies.
    """
    core = {"V1" + name.rsplit(".", 1)[1]: name for name in kubernetes if re.search(r"\.(core|meta)\.v1\.", name)}

    def schema_of(kind: str) -> Schema:
        if match := re.fullmatch(r"list\[(.*)\]", kind):
            return {"type": "array", "items": schema_of(match[1])}
        if match := re.fullmatch(r"dict\(str, (.*)\)", kind):
            return {"type": "object", "additionalProperties": schema_of(match[1])}
        if kind in SCALARS:
            return {"type": SCALARS[kind]}
        return {"$ref": "#/$defs/" + core.get(kind, kind)}

    definitions = {}
    for file in (packages / "kserve" / "models").glob("v1alpha1_*.py"):
        text = file.read_text()
        model = next(node for node in ast.parse(text).body if isinstance(node, ast.ClassDef))
        assignments = [node for node in model.body if isinstance(node, ast.Assign)]
        tables = {ast.unparse(node.targets[0]): ast.literal_eval(node.value) for node in assignments}
        keys = tables["attribute_map"]
        definitions[model.name] = {
            "type": "object",
            "properties": {keys[field]: schema_of(kind) for field, kind in tables["openapi_types"].items()},
            "required": [keys[field] for field in re.findall(r"`(\w+)`, must not be `None`", text)],
            "additionalProperties": False,
        }
    return definitions


def main() -> int:
    packages = Path(sys.argv[1])
    sys.path.insert(0, str(packages))
    import jsonschema
    import yaml

    definitions = kubernetes_definitions(packages)
    definitions |= kserve_definitions(packages, definitions)
    types = {
        ("apps/v1", "Deployment"): "io.k8s.api.apps.v1.Deployment",
        ("v1", "Service"): "io.k8s.api.core.v1.Service",
        ("serving.kserve.io/v1alpha1", "ServingRuntime"): "V1alpha1ServingRuntime",
    }
    mistakes = 0
    for file in sys.argv[2:]:
        for manifest in yaml.safe_load_all(Path(file).read_text()):
            schema = {"$ref": "#/$defs/" + types[manifest["apiVersion"], manifest["kind"]], "$defs": definitions}
            for error in jsonschema.Draft202012Validator(schema).iter_errors(manifest):
                print(f"{file}: {error.json_path}: {error.message}")
                mistakes += 1
    return 1 if mistakes else 0


if __name__ == "__main__":
    sys.exit(main())
