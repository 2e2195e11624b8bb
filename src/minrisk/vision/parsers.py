"""From the text of a grammar to a parser of closed outlines, or to the line that is wrong."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minrisk.core.errors import InputError
from minrisk.core.extras import needing
from minrisk.files.encoding import as_utf8
from minrisk.files.source import open_source
from minrisk.vision.contours import PRIMITIVES

with needing("images"):
    import lark

MOST_CHARACTERS = 20_000
MOST_CHOICES = 10
"""Of ?, *, [...] and (...) in one rule, which Lark expands in every combination."""

_HEAD = re.compile(r"\s*\??(\w+)\s*:")


class _Tokens(lark.lexer.Lexer):
    """The string arrives as pairs of a name and a place in the outline."""

    def __init__(self, configuration: Any) -> None:
        pass

    def lex(self, string: Any) -> Iterator[lark.Token]:  # type: ignore[override]
        return (lark.Token(name, str(place)) for name, place in string)


def _faults(lines: list[str]) -> Iterator[tuple[int, str]]:
    """What Lark would accept to no purpose, or refuse without saying where."""
    heads = [match[1] if match else None for match in map(_HEAD.match, lines)]
    choices = 0
    for number, (line, head) in enumerate(zip(lines, heads, strict=True), 1):
        if stray := re.search(r"[^\w\s:|?*+()\[\]~.]", line):
            yield number, f"{stray[0]!r} has no meaning here. Write a rule as in: mast: N E? S"
        if head and not head.islower():
            yield number, f"a rule's name must be in lower case, unlike {head!r}"
        if head and head in heads[: number - 1]:
            yield number, f"{head!r} is defined twice. Join its alternatives with |"
        for word in re.findall(r"[^\W\d]\w*", line):
            if word not in heads and word not in PRIMITIVES:
                known = f"a rule nor a primitive ({', '.join(PRIMITIVES)})"
                yield number, f"{word!r} is neither {known}"
        for least, most in re.findall(r"~\s*(\d+)(?:\s*\.\.\s*(\d+))?", line):
            if not int(least) <= int(most or least) <= MOST_CHOICES:
                yield number, f"a count must rise, to {MOST_CHOICES} at most. For more, use +"
        choices = len(re.findall(r"[?*\[(~]", line)) + choices * (head is None)
        if choices > MOST_CHOICES:
            yield number, f"a rule may have {MOST_CHOICES} options and groups. Split it in two"


def _parser(text: str, source: str) -> lark.Lark:
    """An Earley parser, which takes any context-free grammar. The first rule is the start."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{source} has more than {MOST_CHARACTERS:,} characters.")
    lines = [" ".join(re.sub(r"(//|#).*", "", line).split()) for line in text.split("\n")]
    for number, fault in _faults(lines):
        raise InputError(f"{source}, line {number}: {fault}.")
    if not any(line.strip() for line in lines):
        raise InputError(f"{source} has no rule. Write one such as: box: N E S W")
    start = next((head[1] for head in map(_HEAD.match, lines) if head), "start")
    try:
        return lark.Lark(
            "\n".join([*lines, f"%declare {' '.join(PRIMITIVES)}"]),
            start=start,
            lexer=_Tokens,
            keep_all_tokens=True,
            maybe_placeholders=False,
        )
    except lark.LarkError as error:
        line = getattr(error, "line", None) or getattr(error.__context__, "line", None)
        if line is None:
            raise InputError(f"{source} cannot be used: {error}") from None
        raise InputError(
            f"{source}, line {min(line, len(lines))}: this is not a rule. Write a name, a colon "
            "and its parts, and close every bracket, as in: mast: N (E | CONVEX)? S"
        ) from None


def _text_of(given: str | Path, name: str) -> tuple[str, str]:
    """A grammar's text, and what to call it."""
    if isinstance(given, str) and (":" in given or not given.endswith(".lark")):
        return given, f"The grammar of {name!r}"
    start = bytes(open_source(given).data[: 4 * MOST_CHARACTERS + 8])
    return as_utf8(start, str(given), None)[0].decode(), str(given)


class Parser:
    """Of one class's grammar, which is given as text or as a .lark file."""

    def __init__(self, grammar: str | Path, name: str) -> None:
        self._lark = _parser(*_text_of(grammar, name))
        self.start: str = self._lark.options.start[0]

    def derive(self, string: list[tuple[str, int]]) -> Any:
        """Lark's tree, or None. A closed outline has no first piece, so each is tried."""
        for first in range(len(string)):
            try:
                return self._lark.parse(string[first:] + string[:first])
            except lark.UnexpectedInput:
                continue
        return None
