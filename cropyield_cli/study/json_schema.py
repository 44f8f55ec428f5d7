"""The study file as a JSON Schema, for editors. It admits the short spellings that the validators widen."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from cropyield_cli.study.base import OneOrMany
from cropyield_cli.study.study import Study
from cropyield_cli.study.tables import AreaTable, PredictorTable


class _AsTyped(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> dict[str, Any]:
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        full, validator = super().function_before_schema(schema), schema["function"]["function"]
        if validator is OneOrMany.func:
            return {"anyOf": [full, full.get("items", {})]}
        of_a_section = isinstance(getattr(validator, "__self__", None), type)
        return full if of_a_section else {"anyOf": [full, {"type": ["string", "array"]}]}

    def model_schema(self, schema: Any) -> dict[str, Any]:
        full = super().model_schema(schema)
        takes_path_alone = schema["cls"] in (AreaTable, PredictorTable)
        return full | {"type": ["object", "string", "array"]} if takes_path_alone else full


def json_schema() -> dict[str, Any]:
    schema = Study.model_json_schema(schema_generator=_AsTyped)
    schema["$defs"]["DefaultModel"]["required"].remove("family")
    return {"$schema": _AsTyped.schema_dialect} | schema
