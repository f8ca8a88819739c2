"""Which counts a state keeps, and how its histograms share the budget of bins.

A *dimension* is a slice column or the time window. A *section* splits all rows by some dimensions
into *groups*. Each group has so many histograms and totals of each *kind*.
"""

from typing import TypeAlias

from ..errors import InputError, SettingsError, listed, option
from .settings import Settings

Dimensions: TypeAlias = tuple[str | None, ...]
WINDOW = None
"""The dimension of time, which no column's name can be mistaken for."""
WHOLE: Dimensions = ()

COUNTERS = ("rows", "unlabeled", "skipped", "ignored", "unscored", "undecided", "partly_labeled")
ROWS, UNLABELED_ROWS, SKIPPED, IGNORED, UNSCORED, UNDECIDED, PARTLY_LABELED = range(len(COUNTERS))

CLASS = "class"
"""Each class's score, one against the rest."""
MICRO = "micro"
"""All classes' scores in one histogram."""
PAIR = "pair"
"""Each class's score on the rows of each true class, for one-vs-one ROC-AUC."""
ROW = "row"
"""Totals of a row's true class's score, or for multilabel of the two that decide if all of it is right."""
CONFUSION = "confusion"
"""An exact histogram of cell numbers."""
RANK = "rank"
"""An exact histogram of how many classes outscore the true one, or of a row's wrongly predicted labels."""
EXACT_KINDS = (CONFUSION, RANK)

MOST_PAIRED_CLASSES = 20
MOST_SLICES = 250_000
MOST_KEYS = 2_000_000
MOST_THRESHOLD_CELLS = 25_000_000
_UNLIMITED = 1 << 40


def dimensions(settings: Settings) -> Dimensions:
    return settings.by + ((WINDOW,) if settings.every else ())


def sections(settings: Settings) -> list[Dimensions]:
    """List the whole, each dimension alone, and the cross of them all."""
    cross = dimensions(settings)
    return list(dict.fromkeys([WHOLE, *((dimension,) for dimension in cross), cross]))


def counter_width(settings: Settings) -> int:
    """After `COUNTERS`, multilabel has one for each class: the counted rows that lack its label."""
    return len(COUNTERS) + settings.width * settings.multilabel


def totals_widths(settings: Settings) -> dict[str, int]:
    if settings.task == "binary":
        return {CLASS: 1}
    return {CLASS: settings.width, ROW: 1 + settings.multilabel}


def bins_widths(settings: Settings, section: Dimensions) -> dict[str, int]:
    widths = {CLASS: settings.width, CONFUSION: 1}
    if settings.task != "binary":
        widths |= {MICRO: 1, RANK: 1}
    if settings.task == "multiclass" and section == WHOLE and settings.width <= MOST_PAIRED_CLASSES:
        widths[PAIR] = settings.width**2
    return widths


def share(settings: Settings, section: Dimensions, kind: str, groups: int) -> int:
    """Return the most bins that each histogram may have. It only falls as groups are added."""
    if kind in EXACT_KINDS:
        return _UNLIMITED
    claims = {
        (other, name): (width, _priority(other, name))
        for other in sections(settings)
        for name, width in bins_widths(settings, other).items()
        if name not in EXACT_KINDS
    }
    # The one histogram of all scores is served first.
    first = (WHOLE, CLASS if settings.task == "binary" else MICRO)
    del claims[first]
    reserved = min(settings.max_bins, settings.total_bins // 2 if claims else settings.total_bins)
    if (section, kind) == first:
        return max(reserved, 1)
    # A section that is summed from the cross has the cross's claim.
    width, priority = claims.get((section, kind)) or claims[dimensions(settings), kind]
    budget = (settings.total_bins - reserved) * priority // sum(claim[1] for claim in claims.values())
    histograms = max(groups * width, 1)
    # Tables that outgrow the CPU's cache count several times slower, so the budget is only
    # spent in full where each histogram would otherwise have few bins.
    cached = max(settings.total_bins // 8 // histograms, settings.total_bins // 512)
    return max(min(settings.max_bins, budget // histograms, cached), 1)


def _priority(section: Dimensions, kind: str) -> int:
    return 1 if kind != CLASS else 3 if len(section) > 1 else 5


def check_size(settings: Settings, section: Dimensions, groups: int) -> None:
    """Refuse a section that has outgrown a limit."""
    keys = groups * settings.width
    for count, most, what in (
        (groups, MOST_SLICES, "slices"),
        (keys, MOST_KEYS, "slices times classes"),
        (keys * (len(settings.cuts) + 1), MOST_THRESHOLD_CELLS, "slices times classes times thresholds"),
    ):
        if count <= most:
            continue
        excess = f"more {what} than the limit of {most:,}"
        if section == WHOLE:
            raise SettingsError(f"These settings make {excess}. Declare fewer thresholds.")
        names = listed("time" if name is WINDOW else name for name in section)
        remedy = f"a longer {option('every')}" if WINDOW in section else "a column with fewer values"
        raise InputError(f"Splitting by {names} makes {excess}. Choose {remedy}.")
