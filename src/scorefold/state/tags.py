"""Tags label a whole state. Where merged states differ in one, it becomes a slice column."""

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

from ..errors import SettingsError, option, quoted
from .settings import Settings
from .values import Value, plain

Tags: TypeAlias = dict[str, Value]


def checked(tags: Any, settings: Settings) -> Tags:
    if not isinstance(tags, Mapping | None):
        raise SettingsError(f'tags= must be a dict such as {{"model": "v2"}}, not {quoted(tags)}.')
    given = {str(name): plain(value) for name, value in (tags or {}).items()}
    for name in given.keys() & settings.by:
        raise SettingsError(f"{quoted(name)} is both a tag and in {option('by')}. Rename the tag.")
    return {name: given[name] for name in sorted(given) if given[name] is not None}


def as_text(tags: Tags) -> str:
    return json.dumps(tags, separators=(",", ":"), ensure_ascii=False) if tags else ""
