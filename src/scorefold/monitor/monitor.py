"""The monitor: it reads sources or takes batches, and commits what it has counted twice a second."""

import atexit
import json
import logging
import math
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from time import monotonic, sleep
from typing import Any, Self

import pyarrow as pa

from ..errors import ColumnError, InputError, SettingsError, StateError, listed, option, quoted
from ..sources.batch import slice_role
from ..sources.columns import length
from ..state.storage import PathLike
from . import feeds
from .books import Books
from .config import with_config
from .events import Intake
from .outputs import Outputs
from .plan import OPTIONS, RUN_OPTIONS, Plan
from .rejects import Part, loose_column
from .status import Status
from .store import Store, under

_TICK = 0.25
_IDLE = 0.1


class Monitor:
    """Counts a live model's predictions and labels into windows, in the folder `state`.

    `source` and `labels` are each "-", a JSON Lines or CSV log, a folder of Parquet files, or
    kafka://BROKERS/TOPIC; `run` reads them. Without a source, events come from `update` and `update_labels`.
    The keywords are those of `scorefold monitor`, and override those in the TOML file `config`.
    Every method may be called from any thread.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder, Monitor(state=folder, label_wait="30d") as monitor:
    ...     monitor.update(scores=[0.9, 0.2, 0.6], ids=["a", "b", "c"])
    ...     monitor.update_labels(["b", "a"], [0, 1])
    ...     hour = monitor.status().rolling["1h"]
    ...     hour.predictions, hour.labeled, hour.provisional, hour.report.at(0.5).tp
    (3, 2, True, 1)
    """

    def __init__(
        self, source: PathLike | None = None, *, config: PathLike | None = None, **options: Any
    ) -> None:
        given = {name: value for name, value in (options | {"source": source}).items() if value is not None}
        given = with_config(config, given)
        self.plan = Plan.of({name: given[name] for name in OPTIONS if name in given})
        """The checked options: `settings`, `watch`, `label_wait`, `default_label` and so on."""
        self._interval: Any = given.get("checkpoint_seconds", 0.5)
        if not isinstance(self._interval, int | float) or not 0 <= self._interval < math.inf:
            raise SettingsError(
                f"{option('checkpoint_seconds')} is {quoted(self._interval)}. Give 0 or more."
            )
        self._outputs = Outputs(self, {name: given[name] for name in given.keys() - {*OPTIONS, *RUN_OPTIONS}})
        if not given.get("state"):
            raise SettingsError(f"Give {option('state')}, the folder in which the monitor keeps its counts.")
        self._lock, self._running = threading.RLock(), threading.Lock()
        self._stopped = False  # No Event, since a signal handler must not take a lock.
        self._closing = threading.Event()
        self._failure: BaseException | None = None
        self._unsaved = self._unseen = False
        self._status: Status
        self._due: float
        with ExitStack() as undo:
            self._open(given, undo)
            undo.callback(self._outputs.close)
            self._outputs.start()
            self._undo = undo.pop_all()
        self._ticker = threading.Thread(target=self._tick, name="scorefold-monitor", daemon=True)
        self._ticker.start()
        atexit.register(self.close)

    def _open(self, given: dict[str, Any], undo: ExitStack) -> None:
        store = self._store = Store(given["state"])
        self.folder = store.folder
        undo.callback(store.close)
        places = feeds.places(given.get("source"), given.get("labels"), given.get("kafka"), store.folder)
        entries = store.open()
        books = self._books = Books(self.plan, store, entries)
        self._notes = under(entries, "note/")
        self._intakes = [Intake(self.plan, own, books.rejects, books.counts) for own in (False, True)]
        self._feeds: list[feeds.Feed] = []
        for role, place in places.items():
            self._feeds.append(feeds.opened(role, place, self.plan, books, store, entries))
            undo.callback(self._feeds[-1].close)
        self._commit()

    def update(
        self,
        labels: Any = None,
        scores: Any = None,
        *,
        ids: Any = None,
        time: Any = None,
        weights: Any = None,
        by: Any = None,
        predictions: Any = None,
        mask: Any = None,
        columns: Any = None,
    ) -> None:
        """Count predictions, given as to `Accumulator.update`. Malformed rows are rejected one by one.

        `ids` are needed where labels come later. Without `time`, the rows are of this moment. `columns` maps
        the columns named in `watch` and `where` to their values.
        """
        roles = self.plan.roles(False)
        given = {"scores": scores, "ids": ids, "weights": weights, "predictions": predictions}
        given |= {slice_role(name): _named(by, name) for name in self.plan.settings.by}
        given |= {
            role: _named(columns, roles[role][0]) for role in roles if role.startswith(("watch ", "where "))
        }
        for role, values in (given | ({} if self.plan.settings.by else {"by": by})).items():
            if values is None and role in roles:
                place = role + "=" if " " not in role else f"{quoted(roles[role][0])} in by= or columns="
                raise InputError(f"This monitor needs {place} in every update.")
            if values is not None and role not in roles:
                raise InputError(f"To take {role}=, the monitor must be made with {role.removesuffix('s')}=.")
        self._update(0, given | {"labels": labels, "time": time, "mask": mask})

    def update_labels(self, ids: Any, labels: Any, *, time: Any = None) -> None:
        """Join labels to the predictions with these ids. `time` is when each label became known."""
        if not self.plan.label_wait:
            raise InputError(f"To take labels apart, the monitor must be made with {option('label_wait')}.")
        if ids is None or labels is None:
            raise InputError("Give ids, and a label for each.")
        self._update(1, {"ids": ids, "labels": labels, "label time": time})

    def _update(self, intake: int, given: dict[str, Any]) -> None:
        columns = {role: values for role, values in given.items() if values is not None}
        sizes = {role: length(loose_column(values, role)) for role, values in columns.items()}
        first, size = next(iter(sizes.items()))
        for role in (role for role in sizes if sizes[role] != size):
            raise ColumnError(role, f"has {sizes[role]:,} rows, but {first} has {size:,}.")
        columns.setdefault("labels", pa.nulls(size))
        part = Part(columns, size, "update", {role: (role,) for role in columns})
        with self._changing():
            self._books.take(self._intakes[intake].of_columns(part))
            if all(feed.caught_up for feed in self._feeds):
                self._books.catch_up()
            self._unsaved = self._unseen = True
            self._commit_if_due()

    def run(self, *, once: bool = False) -> Status:
        """Read the sources until `stop` or the end of standard input, or with `once` to their present end."""
        if not self._feeds:
            raise SettingsError("There is no source to read. Give one, or call update.")
        with self._running:
            while not self._stopped:
                begun = monotonic()
                if self._step(once):
                    if (once and all(feed.finished for feed in self._feeds)) or self._feeds[0].ended:
                        break
                    # Looking again is put off in proportion, since a large folder takes long to list.
                    sleep(min(max(monotonic() - begun, _IDLE), 1))
                else:
                    sleep(0)  # Locks are not fair, and other threads may be waiting for this one.
            return self.commit()

    def _step(self, once: bool) -> bool:
        """Read some input. Tell if that was all there is for now."""
        with self._changing():
            # Predictions go first, so that a label without a time meets the same clock in any replay.
            for feed in self._feeds:
                self._read(feed, once)
                if not feed.caught_up:
                    break
            else:
                self._unsaved |= self._books.catch_up()
            self._commit_if_due()
            self._status = replace(self._status, lags=tuple(feed.lag() for feed in self._feeds))
            return feed.caught_up or feed.waiting

    def _read(self, feed: feeds.Feed, once: bool) -> None:
        """Count a batch. In a backlog go on for a moment, and parse each while the last is counted."""
        books, until = self._books, min(self._due, monotonic() + _TICK)
        with ThreadPoolExecutor(1) as reader:
            batch: Any = feed.batch(once)
            while batch:
                more = not (feed.caught_up or feed.waiting) and monotonic() < until
                (pieces, refused), ahead = batch, reader.submit(feed.batch, once) if more else None
                for kind, why, events in refused:
                    books.counts["events"] += len(events)
                    books.rejects.add(feed.name, kind, why, len(events), events)
                for piece in pieces:
                    books.take(self._intakes[feed.role == "labels"].of_piece(piece))
                self._unsaved |= bool(pieces or refused)
                batch = ahead and ahead.result()
        self._unsaved |= feed.moved

    def stop(self) -> None:
        """Make `run` commit and return, now and in future. A signal handler may call this."""
        self._stopped = True

    def status(self) -> Status:
        """Return the last commit, which includes every `update` that has returned."""
        with self._lock if self._unseen else ExitStack():
            return self.commit() if self._unseen and not self._failure else self._status

    @property
    def last_status(self) -> Status:
        """The last commit as it is. Unlike `status`, this never commits or waits."""
        return self._status

    @property
    def url(self) -> str | None:
        """Where the dashboard is, if `listen` was given."""
        return self._outputs.scene.url

    def commit(self) -> Status:
        """Make all that has been counted safe from a crash now, rather than within `checkpoint_seconds`."""
        with self._changing():
            return self._commit() if self._unsaved else self._status

    def note(self, key: str) -> Any:
        """Return what `set_note` last stored under a key, in this run or an earlier one, or None."""
        return self._notes.get(key)

    def set_note(self, key: str, value: Any) -> None:
        """Store a small JSON value in the folder, safely once this returns. None removes it."""
        value = json.loads(
            json.dumps(value)
        )  # A value that is no JSON must fail before it can end the monitor.
        with self._changing():
            self._store.put(f"note/{key}", value)
            self._commit()
            self._notes[key] = value

    @property
    def failure(self) -> BaseException | None:
        """What has stopped the monitor from counting, such as a full disk. A new one resumes the folder."""
        return self._failure

    def close(self) -> None:
        """Commit, stop the outputs and unlock the folder."""
        self.stop()
        with self._lock:
            if self._closing.is_set():
                return
            self._closing.set()
        atexit.unregister(self.close)
        self._ticker.join()
        try:
            with self._running, self._undo:
                if not self._failure:
                    self.commit()
                    self._outputs.tick()
        finally:
            self._failure = self._failure or StateError("The monitor is closed. Make a new one.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """A change that fails halfway must never be committed, so it ends this monitor."""
        with self._lock:
            if self._failure:
                raise StateError(str(self._failure) or "The monitor was interrupted. Make a new one.")
            try:
                yield
            except BaseException as error:
                self._failure = error
                raise

    def _commit_if_due(self) -> None:
        if self._unsaved and monotonic() >= self._due:
            self._commit()

    def _commit(self) -> Status:
        for feed in self._feeds:
            feed.save()
        self._status = self._books.commit([feed.lag() for feed in self._feeds])
        self._unsaved = self._unseen = False
        self._due = monotonic() + self._interval
        for feed in self._feeds:
            feed.committed()
        return self._status

    def _tick(self) -> None:
        while not self._closing.wait(_TICK):
            try:
                if self._unseen and not self._failure:
                    with self._changing():
                        self._commit_if_due()
                self._outputs.tick()
            except Exception as error:
                logging.getLogger("scorefold").error("%s", error, exc_info=not isinstance(error, StateError))


def _named(columns: Any, name: str) -> Any:
    if not (columns is None or isinstance(columns, Mapping) or hasattr(columns, "columns")):
        raise InputError(f"by= and columns= map names such as {listed([name])} to their values.")
    return (
        columns[name]
        if name in getattr(columns, "column_names", columns if columns is not None else ())
        else None
    )
