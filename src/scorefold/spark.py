"""A sink for Spark Structured Streaming."""

import secrets
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .errors import MergeError, SettingsError, StateError, option
from .scanning.scan import scan
from .state import file
from .state.coverage import Segment
from .state.storage import Location, PathLike
from .state.tags import as_text

_STREAM = "a Spark stream"


class Sink:
    """Adds each micro-batch to a state file, once: `stream.writeStream.foreachBatch(Sink(path, ...))`.

    The keywords are those of `scan`. The counts and the batch's number are saved in one step, so a
    batch that Spark replays after a failure is known and left out.
    """

    def __init__(self, path: PathLike, **options: Any) -> None:
        if options.get("part") is not None:
            raise SettingsError(f"A stream is no {option('part')}. Label it with tags=.")
        self._path, self._options = path, options

    def __call__(self, batch: Any, number: int) -> None:
        location = Location.of(self._path, self._options.get("filesystem"))
        file.check_target(location)
        saved, query = file.load_if_saved(location), _query_id(batch)
        known = (
            next((segment for segment in saved.coverage if segment.source == _STREAM), None)
            if saved
            else None
        )
        counted = known.end if known else 0
        same_query = not (known and query) or known.fingerprint == query
        if same_query and number == counted - 1:
            return
        if not same_query or number != counted:
            raise StateError(
                f"{location.name} has counted {counted:,} batches, and batch {number:,}"
                f"{'' if same_query else ' of another query'} does not follow them. A state belongs with one "
                "checkpoint of Spark's: restore both, or start both anew and merge the states later."
            )
        options = self._options
        if saved and saved.rows_seen and saved.settings.classes:
            options = {"classes": saved.settings.classes} | options
        state = scan(batch, **options)._snapshot()
        if saved and saved.rows_seen:
            if state.rows_seen and state.tags != saved.tags:
                raise MergeError(
                    f"{location.name} has other tags than this sink. Give it a state of its own."
                )
            state = saved.plus(state) if state.rows_seen else saved
        name = known.fingerprint if known else query or secrets.token_hex(16)
        stream = Segment(_STREAM, name, 0, number + 1, tags=as_text(state.tags))
        others = [segment for segment in saved.coverage if segment != known] if saved else []
        file.save(replace(state, coverage=(stream, *others)), location)


def _query_id(batch: Any) -> str | None:
    """The id lasts as long as the checkpoint does. Spark Connect does not tell it."""
    with suppress(AttributeError, NotImplementedError):
        return batch.sparkSession.sparkContext.getLocalProperty("sql.streaming.queryId")
    return None
