"""A sink for Spark Structured Streaming."""

import secrets
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .errors import MergeError, SettingsError, StateError
from .scanning.scan import checked, scan
from .state import file
from .state.coverage import Segment
from .state.reshape import aligned
from .state.state import State
from .state.storage import Location, PathLike
from .state.tags import as_text

_STREAM = "a Spark stream"


class Sink:
    """Adds each micro-batch to a state file, once: `stream.writeStream.foreachBatch(Sink(path, ...))`.

    The keywords are those of `scan`. The counts and the batch's number are saved in one step, so a
    batch that Spark replays after a failure is known and left out.
    """

    def __init__(self, path: PathLike, **options: Any) -> None:
        own, job = checked(options)
        if own.twice or own.part is not None:
            raise SettingsError("A stream has no part= and no second pass. To label it, use tags=.")
        self._path, self._options = path, options
        self._stamps: dict[str, Any] = job.roles.stamps() | {"tags": as_text(job.tags)}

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
        if known and known != known._replace(**self._stamps):
            raise SettingsError(
                f"{location.name} was counted with other columns, tags or filter. "
                "Give this sink a state of its own."
            )
        options = self._options
        if saved and saved.rows_seen and saved.settings.classes:
            options = {"classes": saved.settings.classes} | options
        state = scan(batch, **options)._snapshot()
        if saved and saved.rows_seen:
            try:
                state = State.plus(*aligned(saved, state)) if state.rows_seen else saved
            except MergeError as error:
                raise MergeError(f"Cannot add batch {number:,} to {location.name}: {error}") from None
        name = known.fingerprint if known else query or secrets.token_hex(16)
        stream = Segment(_STREAM, name, 0, number + 1, **self._stamps)
        others = [segment for segment in saved.coverage if segment != known] if saved else []
        file.save(replace(state, coverage=(stream, *others)), location)


def _query_id(batch: Any) -> str | None:
    """The id lasts as long as the checkpoint does. Spark Connect does not tell it."""
    with suppress(AttributeError, NotImplementedError):
        return batch.sparkSession.sparkContext.getLocalProperty("sql.streaming.queryId")
    return None
