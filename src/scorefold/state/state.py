"""Everything that is known about the rows counted so far."""

from dataclasses import dataclass, field, replace

from ..errors import MergeError, listed, option
from . import layout
from .coverage import Segment
from .ids import Ids, united
from .layout import WHOLE, Dimensions
from .section import Section
from .settings import Settings
from .tags import Tags
from .values import Value, label_key


@dataclass
class State:
    settings: Settings
    sections: dict[Dimensions, Section]
    weighted: bool = False
    negative: Value = None
    """The negative label as first seen, where none is declared."""
    score_types: frozenset[str] = frozenset()
    """The float types that thresholds were rounded to."""
    coverage: tuple[Segment, ...] = ()
    bad_files: dict[str, str] = field(default_factory=dict)
    """The files that were skipped, each with the reason."""
    tags: Tags = field(default_factory=dict)
    tag_columns: tuple[str, ...] = ()
    """The slice columns that were tags until a merge. They come first in `by`."""
    ids: Ids | None = None

    @classmethod
    def empty(cls, settings: Settings) -> "State":
        return cls(settings, {names: Section.empty(settings, names) for names in layout.sections(settings)})

    @property
    def whole(self) -> Section:
        return self.sections[WHOLE]

    @property
    def rows_seen(self) -> int:
        """All rows that were handed over, whether they count or not."""
        return int(self.whole.counters[0, : layout.IGNORED + 1].sum())

    @property
    def blank(self) -> bool:
        return not (self.rows_seen or self.tags or self.tag_columns)

    def copy(self) -> "State":
        return replace(self, sections={names: section.copy() for names, section in self.sections.items()})

    def emptied(self) -> "State":
        """Return a state with the same settings and tags, and no rows."""
        return replace(State.empty(self.settings), tags=self.tags, tag_columns=self.tag_columns)

    def outline(self) -> "State":
        """Return a state with the same groups and negative label, and no counts."""
        sections = {
            names: Section.empty(self.settings, names, own.groups) for names, own in self.sections.items()
        }
        return State(self.settings, sections, negative=self.negative)

    def plus(self, other: "State") -> "State":
        """Return the state of both sets of rows. The caller aligns tags, and joins coverage."""
        settings = self.settings.joined(other.settings)
        negatives = {label_key(seen): seen for seen in (other.negative, self.negative) if seen is not None}
        if len(negatives) > 1:
            raise MergeError(
                f"together they have three labels: {listed([settings.positive_key, *negatives.values()])}. "
                f"Count them again with every negative one named in {option('negative')}."
            )
        weighted = self.weighted or other.weighted
        sections = {
            names: self.sections[names].plus(section, list(section.groups), settings, weighted)
            for names, section in other.sections.items()
        }
        return State(
            settings,
            sections,
            weighted,
            next(iter(negatives.values()), None),
            self.score_types | other.score_types,
            bad_files=self.bad_files | other.bad_files,
            tags=self.tags,
            tag_columns=self.tag_columns,
            ids=united(self.ids, other.ids),
        )

    def section(self, names: Dimensions) -> Section:
        """Return a section. One that is not kept is summed from the cross, and has its precision."""
        if names in self.sections:
            return self.sections[names]
        cross = self.sections[layout.dimensions(self.settings)]
        positions = [cross.dimensions.index(name) for name in names]
        keys = [tuple(key[position] for position in positions) for key in cross.groups]
        return Section.empty(self.settings, names).plus(cross, keys, self.settings, self.weighted)

    def same_as(self, other: "State") -> bool:
        """Compare settings, counts and bins."""
        weighted = self.weighted or other.weighted
        return (
            self.tags == other.tags
            and not self.settings.differences(other.settings)
            and all(
                section.same_as(other.sections[names], weighted) for names, section in self.sections.items()
            )
        )
