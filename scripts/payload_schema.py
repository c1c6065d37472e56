"""Print the JSON Schema from which `frontend/build.ts` generates `src/payload.ts`."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from ptrgen.core.run_options import RunOptions
from ptrgen.course.live.payloads import LIVE_PAYLOAD_MODELS
from ptrgen.course.payloads import PAYLOAD_MODELS
from ptrgen.viz.player.panels import PANELS
from ptrgen.viz.player.schema import PlayerPayload, StartPayload

_MODELS = (PlayerPayload, StartPayload, RunOptions, *PAYLOAD_MODELS, *LIVE_PAYLOAD_MODELS)


class _SchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # each title would become a TypeScript alias

    def field_is_required(self, field: Any, total: bool) -> bool:
        """A serialized model has all its fields, including those with a default."""
        return field["type"] == "model-field" or super().field_is_required(field, total)


_, schema = models_json_schema(
    [(model, "serialization") for model in _MODELS], schema_generator=_SchemaGenerator
)
schema["$defs"]["PanelName"] = {"enum": list(PANELS)}
print(json.dumps(schema))
