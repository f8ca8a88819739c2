"""Everything that is known about the rows counted so far."""

from dataclasses import dataclass, field, replace

from ..errors import MergeError, SettingsError, listed, option
from . import layout
from .coverage import Segment
from .layout import WHOLE, WINDOW, Dimensions
from .section import Key, Section
from .settings import Settings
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

    @classmethod
    def empty(cls, settings: Settings) -> "State":
        return cls(settings, {names: Section.empty(settings, names) for names in layout.sections(settings)})

    @property
    def whole(self) -> Section:
        return self.sections[WHOLE]

    def copy(self) -> "State":
        return replace(self, sections={names: section.copy() for names, section in self.sections.items()})

    def plus(self, other: "State") -> "State":
        """Return the state of both sets of rows. Joining their coverage is left to the caller."""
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
        )

    def section(self, names: Dimensions) -> Section:
        """Return a section. One that is not kept is summed from the cross, and has its precision."""
        if names in self.sections:
            return self.sections[names]
        cross = self.sections[layout.dimensions(self.settings)]
        positions = [cross.dimensions.index(name) for name in names]
        keys = [tuple(key[position] for position in positions) for key in cross.groups]
        return Section.empty(self.settings, names).plus(cross, keys, self.settings, self.weighted)

    def rolled_up(self, every: str) -> "State":
        """Return the state with longer windows, each as precise as its coarsest part."""
        settings = replace(self.settings, every=every)
        finer, coarser = self.settings.windows, settings.windows
        if not finer or not coarser:
            raise SettingsError(f"There are no windows to roll up. Count the rows with {option('time')}.")
        if not finer.fits_into(coarser):
            raise SettingsError(f"Windows of {finer} do not add up to {coarser}. Choose a multiple.")

        def moved(key: Key) -> Key:
            return key if key[-1] is None else (*key[:-1], coarser.start(int(key[-1])))

        out = replace(self.copy(), settings=settings)
        for names, section in self.sections.items():
            if WINDOW in names:
                keys = list(map(moved, section.groups))
                out.sections[names] = Section.empty(settings, names).plus(
                    section, keys, settings, self.weighted
                )
        return out

    def same_as(self, other: "State") -> bool:
        """Compare settings, counts and bins."""
        weighted = self.weighted or other.weighted
        return not self.settings.differences(other.settings) and all(
            section.same_as(other.sections[names], weighted) for names, section in self.sections.items()
        )
