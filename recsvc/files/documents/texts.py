"""A table's titles and descriptions as each document's text."""

import re
from html.parser import HTMLParser
from typing import Final

import pyarrow as pa
import pyarrow.compute as pc

from recsvc.files import columns
from recsvc.files.options import DocumentOptions
from recsvc.files.sheet import Cells, Sheet
from recsvc.files.values.text import as_text
from recsvc.model.batches import TEXT

# Only a cell that starts with one of these is taken for HTML, since prose may quote a tag or a `vector<int>`.
_HTML_START: Final = r"(?i)^\s*<(p|div|span|ul|ol|h[1-6]|strong|b|em|table|meta|style|br|img|section|html)[\s/>]"
_INLINE_TAGS: Final = frozenset({"a", "b", "i", "u", "em", "strong", "span", "sub", "sup", "code"})


def text_columns(sheet: Sheet, options: DocumentOptions) -> tuple[list[str], str | None]:
    """The columns that make up the text, and the one among them that is a title."""
    if options.text_columns:
        return [columns.named(sheet, name, columns.TEXT.flag) for name in options.text_columns if name], None
    if text := columns.find(sheet, columns.TEXT, None):
        return [text], None
    found = [columns.find(sheet, role, None) for role in (columns.TITLE, columns.TEASER, columns.DESCRIPTION)]
    return [name for name in found if name], found[0]


def read_texts(sheet: Sheet, names: list[str]) -> Cells:
    """A column named `text`, as an export has, is taken as it is."""
    joined = pa.nulls(sheet.count, TEXT)
    for name in names:
        texts = sheet.convert(name, as_text if name == "text" else _without_markup)
        joined = pc.coalesce(pc.binary_join_element_wise(joined, texts, pa.scalar("\n", TEXT)), joined, texts)
    return joined


def _without_markup(cells: Cells) -> Cells:
    """Tags and styles would fill the text model's window, and make all of a shop's products look alike."""
    texts = as_text(cells)
    is_html = pc.match_substring_regex(texts, _HTML_START)
    if not pc.any(is_html).as_py():
        return texts
    pairs = zip(texts.to_pylist(), is_html.to_pylist(), strict=True)
    return pa.array([_VisibleText.of(text) if marked else text for text, marked in pairs], TEXT)


class _VisibleText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._hidden = False

    @classmethod
    def of(cls, html: str) -> str | None:
        parser = cls()
        # WooCommerce spells its line breaks out.
        parser.feed(html.replace(">\\n", ">\n").replace("\r\\n", "\n"))
        parser.close()
        return re.sub(r"\s+", " ", "".join(parser._pieces)).strip() or None

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self._hidden = tag in ("script", "style")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if tag not in _INLINE_TAGS:
            self._pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._pieces.append(data)
