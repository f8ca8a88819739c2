"""A report or comparison as one HTML page, which holds all that it needs and may request nothing."""

import base64
import hashlib
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from typing import Any

import jinja2

from ..metrics.gates import Verdict
from .charts import Subject
from .content import content

_SCRIPTS = ("elements.js", "plot.js", "tables.js", "page.js")


def page(subject: Subject, verdicts: Iterable[Verdict] = ()) -> str:
    """Return the page. It is ASCII, so any encoding will do for its file."""
    return document(content(subject, verdicts))


def fragment(subject: Subject) -> str:
    """Return the page in a sandboxed frame, which shares no style, name or script with a notebook."""
    style = "width: 100%; height: 760px; border: 0; resize: vertical"
    inner = escape(page(subject))
    return f'<iframe sandbox="allow-scripts" title="scorefold" style="{style}" srcdoc="{inner}"></iframe>'


def document(shown: dict[str, Any], script: str = "") -> str:
    """Return a page that draws some `content`.

    A `script` of the caller's own runs after that. It may fetch from the page's origin, and pass new
    content to `scorefold.draw(document.querySelector("main"), content)`.
    """
    style = asset("page.css")
    code = "\n".join(['"use strict";{', *map(asset, _SCRIPTS), "}", script])
    policy = (
        f"default-src 'none'; script-src {_digest(code)}; style-src {_digest(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    ) + "; connect-src 'self'" * bool(script)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    template = environment.from_string(asset("page.html"))
    text = template.render(content=shown, policy=policy, style=style, script=code)
    return text.encode("ascii", "xmlcharrefreplace").decode()


def asset(name: str) -> str:
    return files(__package__).joinpath("web", name).read_text("ascii")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
