"""Pure functions of counts, and the report that gathers them. Undefined is NaN, never 0."""
