"""A monitor's options from a TOML file. They are spelled as in Python, or as on the command line."""

import tomllib
from typing import Any

from ..errors import SettingsError
from ..state.storage import PathLike, reason


def with_config(path: PathLike | None, given: dict[str, Any]) -> dict[str, Any]:
    """Add the options of a file, if one is named. Those given override them, and Kafka's one by one."""
    if not path:
        return given
    try:
        with open(path, encoding="utf-8-sig") as file:
            table = tomllib.loads(file.read())
    except (OSError, ValueError) as error:
        raise SettingsError(f"{path} cannot be read as TOML: {reason(error)}.") from None
    filed = {{"threshold": "thresholds"}.get(name, name.replace("-", "_")): table[name] for name in table}
    if isinstance(filed.get("kafka"), dict) and isinstance(given.get("kafka"), dict):
        given = given | {"kafka": filed["kafka"] | given["kafka"]}
    return filed | given
