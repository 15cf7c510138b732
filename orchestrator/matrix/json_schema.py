"""The shape of a matrix file as a JSON Schema, for editors. Rules across keys are left to the loader."""

import json

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from orchestrator.matrix.model import MEANINGFUL_AXES, SANITIZERS
from orchestrator.matrix.schema import TRUTHS, FileSchema

_AXES = {
    "image": "Container images to build in.",
    "jetpack": "JetPack versions, for Jetson hosts.",
    "cuda": "CUDA toolkit versions, added from conda-forge.",
    "gcc": "GCC versions, added from conda-forge.",
    "python": "Python versions, added from conda-forge.",
    "torch": "PyTorch versions, or wheel URLs.",
    "tensorrt": "TensorRT versions.",
    "apex": "Git refs of NVIDIA apex, installed with its kernels.",
    "sm": "Architectures to compile for: 9.0, 90 or sm_90.",
    "gpu": "GPU models that the smoke step needs.",
    "commit": "Git refs of the source.",
    "release": "Released versions of the source.",
}


def json_schema() -> str:
    schema = FileSchema.model_json_schema(schema_generator=_AsEditorsRead)
    axes = schema["$defs"]["AxesSchema"]
    values = axes["additionalProperties"]
    axes["properties"] |= {axis: {"description": _AXES[axis], **values} for axis in MEANINGFUL_AXES}
    values["description"] = "An axis of your own. Steps see it as $MATRIX_<AXIS>, and something must read it."
    keys = schema["properties"]
    keys["sanitize"] = {"description": keys["sanitize"]["description"], "enum": list(SANITIZERS)}
    keys["compiles_cuda"] = {"description": keys["compiles_cuda"]["description"], "enum": [True, False, *TRUTHS]}
    schema["dependentRequired"] = {"sanitize": ["smoke"]}
    schema["patternProperties"] = {"^x-": {"description": "Ignored: a home for YAML anchors."}}
    heading = {"$schema": _AsEditorsRead.schema_dialect, "title": "cudamatrix matrix file"}
    return json.dumps(heading | schema | heading, indent=2)


class _AsEditorsRead(GenerateJsonSchema):
    """The loader keeps every scalar as text, where an editor sees `12.4`, `true` and `~` as other types."""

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
