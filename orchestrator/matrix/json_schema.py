"""The shape of a matrix file as a JSON Schema, for editors. Rules across keys are left to the loader."""

import json

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from orchestrator.axes.registry import AXES
from orchestrator.matrix.model import SANITIZERS
from orchestrator.matrix.schema import TRUTHS, FileSchema


def json_schema() -> str:
    schema = FileSchema.model_json_schema(schema_generator=_AsEditorsRead)
    axes = schema["$defs"]["AxesSchema"]
    values = axes["additionalProperties"]
    axes["properties"] |= {name: {"description": axis.description, **values} for name, axis in AXES.items()}
    values["description"] = "An axis of your own. Steps see it as $MATRIX_<AXIS>, and something must read it."
    keys = schema["properties"]
    keys["sanitize"] = {"description": keys["sanitize"]["description"], "enum": list(SANITIZERS)}
    keys["compiles_cuda"] = {"description": keys["compiles_cuda"]["description"], "enum": [True, False, *TRUTHS]}
    schema["dependentRequired"] = {"sanitize": ["smoke"]}
    schema["patternProperties"] = {"^x-": {"description": "Ignored: a home for YAML anchors."}}
    heading = {"$schema": _AsEditorsRead.schema_dialect, "title": "cudamatrix matrix file"}
    return json.dumps(heading | schema | heading, indent=2)


class _AsEditorsRead(GenerateJsonSchema):
    """Makes a schema for editors. They see `12.4`, `true` and `~` as other types, where the loader sees text."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean", "null"]}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        """A length of time."""
        return {"type": ["string", "number"]}

    def list_schema(self, schema: core_schema.ListSchema) -> JsonSchemaValue:
        """A lone value will do for any list."""
        listed = super().list_schema(schema)
        return {"anyOf": [listed["items"], listed]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """An empty default means that the key is left out, so an editor must not offer it."""
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: object) -> bool:
        return False
