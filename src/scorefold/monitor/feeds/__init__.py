"""The live sources. Each keeps a position, which commits together with the rows read up to it."""

import glob
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import InputError, SettingsError, option, printable, quoted
from ...state.storage import without_credentials
from ..books import Books
from ..plan import Plan
from ..store import DATABASE, Store, under
from .feed import Feed as Feed
from .feed import Setup
from .folder import SUFFIXES, Folder
from .log import Log
from .pipe import Pipe


class Place(NamedTuple):
    text: str
    kafka: Mapping[str, Any]


def places(source: Any, labels: Any, kafka: Any, state: Path) -> dict[str, Place]:
    """Refuse mistaken sources before the folder is made."""
    if not isinstance(kafka, Mapping | None):
        raise SettingsError(f"{option('kafka')} must map the client's settings to their values.")
    found = {}
    for role, given in (("predictions", source), ("labels", labels)):
        if not isinstance(given, str | os.PathLike | None):
            raise SettingsError(f"The source of {role} must be one path or address, not {quoted(given)}.")
        if given is None:
            continue
        text = os.path.expanduser(given)
        if "://" in text and not text.startswith("kafka://"):
            raise InputError(
                f"{without_credentials(text)} cannot be followed. Give a local path, or kafka://."
            )
        local = text != "-" and "://" not in text and not glob.has_magic(text)
        if local and not os.path.exists(text) and not (state / DATABASE).exists():
            raise InputError(f"{printable(text)} does not exist. Check the path, or create it empty.")
        found[role] = Place(text, kafka or {})
    if len(found) == 2 and found["predictions"] == found["labels"]:
        raise SettingsError(
            f"For labels in the same source, leave out {option('labels')} and give {option('id')}."
        )
    return found


def opened(role: str, place: Place, plan: Plan, books: Books, store: Store, entries: dict[str, Any]) -> Feed:
    text, prefix = place.text, f"position/{role}/"
    setup = Setup(role, plan, books, store, prefix, under(entries, prefix))
    was = entries.get(f"source/{role}", [None])
    feed: Feed
    if text.startswith("kafka://"):
        from .kafka import Kafka

        feed = Kafka(text, place.kafka, setup)
    elif text == "-" or (os.path.exists(text) and not (os.path.isfile(text) or os.path.isdir(text))):
        feed = Pipe(text, setup)
    elif (
        os.path.isdir(text)
        or text.lower().endswith(SUFFIXES)
        or (not os.path.exists(text) and was[0] == "folder")
    ):
        feed = Folder(text, setup)
    else:
        feed = Folder(text, setup) if glob.has_magic(text) and not os.path.exists(text) else Log(text, setup)
    if feed.origin and was[0] and was != list(feed.origin):
        feed.close()
        if not books.counts["events"]:
            for key in setup.saved:
                store.put(prefix + key, None)
            return opened(role, place, plan, books, store, {})
        raise SettingsError(
            f"{store.name} has read its {role} from the {' '.join(was)}, not the {' '.join(feed.origin)}. "
            "Go back to that, or start with a new folder."
        )
    if feed.origin:
        store.put(f"source/{role}", feed.origin)
    if books.counts["events"]:
        feed.started()
    return feed
