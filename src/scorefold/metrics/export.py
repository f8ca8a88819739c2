"""A report as strict JSON data, and as a tidy table."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

from ..state import layout
from ..state.layout import WINDOW, Dimensions
from .bounded import Bounded
from .classes import AVERAGINGS, ClassCounts, Confusion, LabelCounts
from .counts import AVERAGED, CELLS, RATES, Counts
from .names import ROW_COUNTS, Metric
from .ranking import AREAS
from .sampling import LEVEL, NO_INTERVAL, Interval

if TYPE_CHECKING:
    import polars as pl

    from .report import Report

SCHEMA_VERSION = 1
_MOST_MATRIX_CELLS = 1 << 22
_NUMBER_COLUMNS = ("value", "lower", "upper", "ci_low", "ci_high")
_COLUMNS = ("split", "window", "class", "average", "threshold", "metric", *_NUMBER_COLUMNS)
_NUMBERS = (float, int)
_FURTHER = ("ks", "gini", "ece")
_SHARES = (0.01, 0.05, 0.1, 0.2, 0.5)
_SAMPLED = {name: Metric.parse(name) for name in ("accuracy", "precision", "recall", "specificity", "f1")}


def to_dict(report: "Report") -> dict[str, Any]:
    out = {"schema_version": SCHEMA_VERSION, **_own(report), **_further(report), "confidence_level": LEVEL}
    if report.task == "binary":
        out["gains"] = [
            strict({"share": share, "gain": report.gain(share), "lift": report.lift(share)})
            for share in _SHARES
        ]
        out |= {"calibration": strict(report.calibration().bins), "best_f1": strict(report.choose.best_f())}
    out["settings"] = {
        name: list(v) if isinstance(v, tuple) else v for name, v in report.settings.to_dict().items()
    }
    out |= {"tags": report.tags, "distinct_ids": report.distinct_ids}
    out["bad_files"] = [{"file": name, "reason": reason} for name, reason in report.bad_files.items()]
    for names in splits(report):
        groups = [{"key": strict(key), "report": _own(part)} for key, part in report._split(names).items()]
        if len(names) > 1:
            out["cross"] = {
                "columns": ["window" if name is WINDOW else name for name in names],
                "groups": groups,
            }
        elif names == (WINDOW,):
            out["windows"] = groups
        else:
            out.setdefault("by", {})[names[0]] = groups
    return out


def splits(report: "Report") -> list[Dimensions]:
    """List each dimension that the report can be split by, and then the cross of them all."""
    free = tuple(name for name in layout.dimensions(report.settings) if name not in report._key)
    return [(name,) for name in free] + [free] * (len(free) > 1)


def strict(value: Any) -> Any:
    """Turn results into JSON data. Named tuples become objects."""
    if type(value) is Bounded and value.upper - value.lower < math.inf:
        return {"value": value.value, "lower": value.lower, "upper": value.upper}
    if isinstance(value, float):
        return value if math.isfinite(value) else None if value != value else str(value)
    if isinstance(value, tuple | list):
        items = map(strict, value)
        return dict(zip(value._fields, items, strict=True)) if hasattr(value, "_fields") else list(items)
    if isinstance(value, dict):
        return {name: strict(item) for name, item in value.items()}
    if isinstance(value, Counts):
        return _fields(value, CELLS + RATES)
    return value.isoformat() if isinstance(value, datetime) else value


def _fields(source: Any, names: Iterable[str]) -> dict[str, Any]:
    # A finite number needs no call, and slices have millions of them.
    return {
        name: value
        if type(value := getattr(source, name)) in _NUMBERS and value - value == 0
        else strict(value)
        for name in names
    }


def _ends(interval: Interval) -> dict[str, float | None]:
    low, high = interval if interval.low == interval.low else (None, None)
    return {"low": low, "high": high}


def _own(report: "Report") -> dict[str, Any]:
    """Gather the metrics of a report, but not of its slices and windows."""
    out: dict[str, Any] = {"task": report.task, **_fields(report, ROW_COUNTS), "notes": report.notes}
    out |= _fields(report, (*AREAS, "log_loss", "brier", "majority_accuracy"))
    if report.task == "binary":
        out |= _fields(report, ("prevalence", "mean_score"))
    else:
        out |= {name: _fields(getattr(report, name), AREAS + AVERAGED) for name in AVERAGINGS}
    if report.task == "multiclass":
        out["roc_auc_ovo"] = strict(report.roc_auc_ovo)
        out["top_k_accuracy"] = [
            {"k": k, "value": strict(report.top_k_accuracy(k))} for k in report.settings.top_k
        ]
    names = AREAS[:2] + ("prevalence",) * (report.task == "binary")
    out["intervals"] = {name: _ends(report.interval(name)) for name in names}
    weighted = report._readings.state.weighted
    out["thresholds"] = [
        {"threshold": cut, **_decided(report.at(cut), weighted)} for cut in report.settings.cuts
    ]
    out["decisions"] = None if report.decisions is None else _decided(report.decisions, weighted)
    if isinstance(report.decisions, Confusion):
        out["decisions"]["intervals"] = {"accuracy": _ends(report.interval("accuracy"))}
        fits = len(report._reading.section.groups) * report.settings.width**2 <= _MOST_MATRIX_CELLS
        out["decisions"]["confusion_matrix"] = report.decisions.confusion_matrix.tolist() if fits else None
    if report.task != "binary":
        out["per_class"] = [{"key": name, "report": _own(own)} for name, own in report.per_class.items()]
    return out


def _further(report: "Report") -> dict[str, Any]:
    """Gather what takes a histogram of its own to work out, and is left out for slices and classes."""
    return {name: strict(report.metric(name)) for name in _FURTHER} if report.task == "binary" else {}


def _decided(decided: Counts | ClassCounts, weighted: bool) -> dict[str, Any]:
    if isinstance(decided, Counts):
        intervals = {
            name: _ends(NO_INTERVAL if weighted else metric.of_counts(decided, LEVEL))
            for name, metric in _SAMPLED.items()
        }
        return _fields(decided, CELLS + RATES) | {"intervals": intervals}
    out: dict[str, Any] = {name: _fields(getattr(decided, name), AVERAGED) for name in AVERAGINGS}
    if isinstance(decided, Confusion):
        return _fields(decided, ("accuracy", "balanced_accuracy", "mcc", "kappa")) | out
    return (
        _fields(decided, ("subset_accuracy", "hamming_loss")) | out
        if isinstance(decided, LabelCounts)
        else out
    )


def to_frame(report: "Report") -> "pl.DataFrame":
    import polars as pl

    columns = report._free_columns
    rows = [(None,) * (2 + len(columns)) + metric for metric in _metrics(_own(report) | _further(report))]
    for names in splits(report):
        split = ", ".join("window" if name is WINDOW else name for name in names)
        for key, part in report._split(names).items():
            values = dict(zip(names, key if len(names) > 1 else (key,), strict=True))
            window = values.get(WINDOW)
            head = (split, *map(values.get, columns), window and int(window.timestamp()) * 1000)
            rows += [head + metric for metric in _metrics(_own(part))]
    titles = [_COLUMNS[0], *(f"by_{name}" if name in _COLUMNS else name for name in columns), *_COLUMNS[1:]]
    types: dict[str, Any] = dict.fromkeys(("threshold", *_NUMBER_COLUMNS), pl.Float64)
    types |= {"split": pl.String, "average": pl.String, "window": pl.Int64}
    series = [
        pl.Series(title, values, types.get(title), strict=False)
        for title, *values in zip(titles, *rows, strict=True)
    ]
    window = pl.col("window").cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(report.settings.timezone)
    return pl.DataFrame(series).with_columns(window)


def _metrics(
    data: dict[str, Any], name: Any = None, average: str | None = None, threshold: float | None = None
) -> Iterator[tuple[Any, ...]]:
    """Flatten JSON data into class, average, threshold, metric, value, bounds and interval."""
    for metric, value in data.items():
        if metric in AVERAGINGS:
            areas = "task" in data and data["decisions"] is not None  # The rates follow under "decisions".
            yield from _metrics(
                {key: value[key] for key in (AREAS if areas else value)}, name, metric, threshold
            )
        elif metric == "decisions":
            yield from _metrics(value or {}, name)
        elif metric == "thresholds":
            yield from (row for at in value for row in _metrics(at, name, None, at["threshold"]))
        elif metric == "per_class":
            yield from (row for own in value for row in _metrics(own["report"], own["key"]))
        elif metric == "top_k_accuracy":
            yield from (
                (name, None, None, f"top_{top['k']}_accuracy", *[top["value"]] * 3, None, None)
                for top in value
            )
        elif metric not in ("task", "notes", "threshold", "confusion_matrix", "intervals"):
            ends = [*value.values()] if isinstance(value, dict) else [value] * 3
            ends += data.get("intervals", {}).get(metric, {"low": None, "high": None}).values()
            yield name, average, threshold, metric, *(None if end is None else float(end) for end in ends)
