"""HTML in which text is escaped unless it was made here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, *children: object, class_: str = "") -> Markup:
    """An element. Children that are not `Markup` are escaped.

    >>> tag("p", "a < b", tag("b", "!"), class_="note")
    '<p class="note">a &lt; b<b>!</b></p>'
    """
    attribute = f' class="{escape(class_)}"' if class_ else ""
    return Markup(f"<{name}{attribute}>{joined(children)}</{name}>")


def joined(parts: Iterable[object]) -> Markup:
    """Parts end to end, escaped unless they are `Markup`."""
    # A file's name may hold bytes that are not Unicode.
    html = "".join(part if isinstance(part, Markup) else escape(str(part)) for part in parts)
    return Markup(html.encode(errors="replace").decode())


def code(name: str) -> Markup:
    """A name from the library."""
    return tag("code", name)


def table(header: Sequence[str], rows: Iterable[Sequence[Markup]], n_text: int) -> Markup:
    """A table of `td` elements whose first `n_text` columns are text."""
    # A long name may wrap after each underscore.
    names = [Markup(joined([name]).replace("_", "_<wbr>")) for name in header]
    head = tag("tr", *(tag("th", h, class_="text" * (n < n_text)) for n, h in enumerate(names)))
    body = (tag("tr", *row) for row in rows)
    return tag("div", tag("table", tag("thead", head), tag("tbody", *body)), class_="scroll")


def text_cell(value: object, class_: str = "") -> Markup:
    """A cell of the user's text, isolated so that its writing direction stays its own."""
    return tag("td", tag("bdi", value), class_=f"text {class_}".strip())


def legend(entries: dict[str, str]) -> Markup:
    """A swatch for each label, in the colour of its style class."""
    items = (tag("li", tag("i", class_=style), label) for label, style in entries.items())
    return tag("ul", *items, class_="legend")
