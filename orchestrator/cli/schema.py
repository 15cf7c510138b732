"""The `schema` command."""

from orchestrator.cli.output import print_text


def schema() -> None:
    """Print the JSON Schema of a matrix file, for editors."""
    from orchestrator.matrix.schema import json_schema

    print_text(json_schema())
