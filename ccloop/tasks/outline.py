"""A Markdown file's headings and list items, by line. The only importer of markdown-it."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token
from mdit_py_plugins.front_matter import front_matter_plugin
from msgspec import Struct

from ccloop.errors import CcloopError
from ccloop.tasks.boxes import LOOKS_LIKE_BOX, Box, read_item

# In tokens, of which a list level takes two. Past it, markdown-it drops the rest of the file without a word.
_MAX_NESTING = 200
_CODE_SPAN = re.compile(r"`[^`]*`")
_YAML_KEY = re.compile(r"^[\w-]+:", re.MULTILINE)
# A line's text that can start no other Markdown block.
_PLAIN = r"(?:\[|[*_`]{0,2}[^\W\d_]|[0-9]+\.[0-9])[^<\n]*+\n"
# Bullets of such text, at most two levels deep, up to a line that surely ends the last of them.
_PLAIN_ITEMS = re.compile(rf"(?:[-*+] {_PLAIN}(?:  (?:[-*+] )?{_PLAIN})*+\n*+(?=[-*+] |#{{1,6}} |\Z))++")


class Heading(Struct):
    line: int
    end: int
    level: int
    text: str


class Item(Struct):
    line: int
    end: int
    box: Box
    text: str
    # Its number in a numbered list.
    number: str
    children: "list[Item]" = []


class Outline:
    """Lines count from 0, and a block's `end` is the line after it."""

    def __init__(self, lines: list[str], name: str) -> None:
        self.lines = lines
        # Headings and outermost items, in file order.
        self.blocks: list[Heading | Item] = []
        self.code: set[int] = set()
        # Comments, front matter and rules: nothing that a reader of the page takes for content.
        self.unseen: set[int] = set()
        # Line -> what is wrong with it.
        self.problems: dict[int, str] = {}
        self._name = name
        self._boxes: set[int] = set()
        self._read(_tokens(lines))
        self._find_stray_boxes()

    def _read(self, tokens: list[Token]) -> None:
        around: list[Item] = []
        for index, token in enumerate(tokens):
            kind = token.type
            if token.map is None:
                if kind == "list_item_close":
                    around.pop()
                continue
            line, end = token.map
            if kind == "plain_items":
                self._add_plain_items(line, end)
            elif kind == "list_item_open":
                if token.level >= _MAX_NESTING - 1:
                    raise CcloopError(f"{self._name}, line {line + 1}: the list is nested too deeply. Flatten it.")
                around.append(self._add_item(line, end, around))
            elif kind == "inline":
                if end - line > 1:
                    self._split_paragraph(line, end, around)
                if "<!--" in token.content:
                    self._hide_long_comment(line, end)
            elif kind == "heading_open" and token.level == 0 and line not in self.unseen:
                self.blocks.append(Heading(line, end, int(token.tag[1]), " ".join(tokens[index + 1].content.split())))
            elif kind == "fence":
                self.code.update(range(line, end))
                if token.content.count("\n") >= end - line - 1:
                    self._warn_if_hiding(line, end, "this code block is never closed")
            elif kind == "code_block":
                self.code.update(range(line, end))
                self._warn_if_hiding(line, line + 1, "an indent of four spaces makes this code")
            elif kind == "html_block" and "<!--" in token.content:
                self._read_comment(line, end)
            elif kind in ("front_matter", "hr"):
                self.unseen.update(range(line, end))
                if not _YAML_KEY.search(token.content):
                    self._warn_if_hiding(line, end, "a first line of --- starts front matter")

    def _add_plain_items(self, start: int, end: int) -> None:
        around: list[Item] = []
        for line in range(start, end):
            text = self.lines[line]
            if text[0] in "-*+":
                item = self._add_item(line, line + 1, [])
                around = [item]
            elif text.lstrip().startswith(("- ", "* ", "+ ")):
                item = self._add_item(line, line + 1, around)
            item.end = around[0].end = line + 1

    def _add_item(self, line: int, end: int, around: list[Item]) -> Item:
        item = Item(line, end, *read_item(self.lines[line]))
        if line in self.unseen:
            return item
        if item.box is not Box.NONE:
            self._boxes.add(line)
        last = around[-1] if around else self.blocks[-1] if self.blocks else None
        if isinstance(last, Item) and (around or self._meant_as_child(item, last)):
            last.children.append(item)
            last.end = max(last.end, end)
        else:
            self.blocks.append(item)
        return item

    def _meant_as_child(self, item: Item, above: Item) -> bool:
        """Markdown wants three spaces under `1.`, and two under `-`. People type fewer."""
        if above.end < item.line or not self.lines[item.line][0].isspace():
            return False
        return self._indent(item.line) - self._indent(above.line) >= (1 if item.box is Box.NONE else 2)

    def _indent(self, line: int) -> int:
        text = self.lines[line].expandtabs(4)
        return len(text) - len(text.lstrip())

    def _split_paragraph(self, start: int, end: int, around: list[Item]) -> None:
        """An item that is indented too far, or numbered from 2, is to Markdown a part of the paragraph above it."""
        found = [line for line in range(start + 1, end) if read_item(self.lines[line])[0] is not Box.NONE]
        for line, following in zip(found, [*found[1:], end], strict=False):
            self._add_item(line, following, around)

    def _read_comment(self, start: int, end: int) -> None:
        inside = False
        for line in range(start, end):
            text = self.lines[line]
            if inside or text.lstrip().startswith("<!--"):
                self.unseen.add(line)
            if "<!--" in text or "-->" in text:
                inside = text.rfind("<!--") > text.rfind("-->")
        if inside and not self._hide_long_comment(start, end):
            self._warn_if_hiding(start, end, "this comment is never closed")

    def _hide_long_comment(self, start: int, end: int) -> bool:
        """A comment that opens inside a block ends with that block for Markdown, but at `-->` for its author."""
        text = _CODE_SPAN.sub("", "".join(self.lines[start:end]))
        if text.rfind("<!--") <= text.rfind("-->"):
            return False
        for line in range(end, len(self.lines)):
            if "<!--" in self.lines[line]:
                break
            if self.lines[line].rstrip().endswith("-->"):
                self.unseen.update(range(end, line + 1))
                return True
        return False

    def _warn_if_hiding(self, start: int, end: int, cause: str) -> None:
        if any(LOOKS_LIKE_BOX.match(line) for line in self.lines[start:end]):
            self.problems[start] = f"{cause}, so the boxes in it are not tasks."

    def _find_stray_boxes(self) -> None:
        for line in set(range(len(self.lines))).difference(self._boxes, self.code, self.unseen):
            if LOOKS_LIKE_BOX.match(self.lines[line]):
                self.problems[line] = (
                    "this is not read as a task. Write it as `- [ ] text`, outside any quote, "
                    "and with an empty line after any HTML above it."
                )
            elif self.lines[line].startswith("<<<<<<< "):
                self.problems[line] = "a merge conflict starts here, and the tasks of both sides count. Resolve it."


def _plain_items(state: StateBlock, start: int, _end: int, _silent: bool) -> bool:
    """A markdown-it rule that makes one token of a run of ordinary items, for which the list rule makes thousands."""
    match = _PLAIN_ITEMS.match(state.src, state.bMarks[start]) if state.level == 0 else None
    if match:
        state.line = start + match[0].count("\n")
        state.push("plain_items", "", 0).map = [start, state.line]
    return match is not None


def _tokens(lines: list[str]) -> list[Token]:
    parser = MarkdownIt("commonmark", {"maxNesting": _MAX_NESTING}).use(front_matter_plugin)
    parser.disable(["inline", "text_join", "reference"])
    parser.block.ruler.before("list", "plain_items", _plain_items)
    source = "".join(lines).replace("\xa0", " ").replace("\u3000", "  ")
    return parser.parse(source + "\n" * (not source.endswith("\n")))
