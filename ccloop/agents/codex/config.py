"""Codex settings for one launch, as `-c` options. The user's own files are only read."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ccloop.system.files import read_text


def overrides(settings: Mapping[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_toml(key)}={_toml(each)}" for key, each in value.items()) + "}"
    # TOML has no surrogate pairs, so characters go as they are.
    return json.dumps(value, ensure_ascii=False)


def codex_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home(), ".codex"))


def users_settings(env: Mapping[str, str], profile: str = "") -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(codex_home(env) / (f"{profile}.config.toml" if profile else "config.toml")))
    except tomllib.TOMLDecodeError:
        return {}  # Codex will say what is wrong with the file.


def strict_schema(schema: Any) -> Any:
    """OpenAI refuses a schema with optional or unlisted properties. What fits the result fits `schema` too."""
    if isinstance(schema, list):
        return [strict_schema(each) for each in schema]
    if not isinstance(schema, Mapping):
        return schema
    strict = {key: strict_schema(value) for key, value in schema.items()}
    if schema.get("type") == "object":
        strict |= {"required": list(schema.get("properties", ())), "additionalProperties": False}
    return strict
