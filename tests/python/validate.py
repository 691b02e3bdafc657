"""Validates bodies against the published schemas with Python's jsonschema.

validate.py SCHEMAS_FOLDER BODY..
"""

import json
import sys
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator
from referencing import Registry, Resource


def read_json(file: Path) -> Any:
    return json.loads(file.read_bytes())


def validators_by_event_type(folder: Path) -> dict[str, Draft202012Validator]:
    """Loads every schema as it is published. References resolve among those files alone."""
    files = [
        file for part in (".", "events", "objects", "embedded") for file in (folder / part).glob("*.json")
    ]
    schemas = {file: read_json(file) for file in files}
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    resources = [(file.as_uri(), Resource.from_contents(schema)) for file, schema in schemas.items()]
    registry: Registry[Any] = Registry().with_resources(resources)
    return {
        schema["properties"]["eventType"]["const"]: Draft202012Validator(
            {"$ref": file.as_uri()}, registry=registry
        )
        for file, schema in schemas.items()
        if file.parent.name == "events"
    }


def main() -> None:
    folder, *files = map(Path, sys.argv[1:])
    validators = validators_by_event_type(folder.resolve())
    for file in files:
        body = read_json(file)
        for error in validators[body["eventType"]].iter_errors(body):
            sys.exit(f"error: {file.name}: {error.json_path}: {error.message}")
        print(f"{file.name}: valid")


if __name__ == "__main__":
    main()
