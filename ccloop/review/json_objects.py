"""Finding JSON in a model's answer, whatever prose or code fence surrounds it."""

import json
import re
from collections.abc import Iterator
from typing import Any


def json_objects(answer: str) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """Each outermost object, after its start and end. ValueError for one that could be read in two ways."""
    # Not strict: models put real line breaks in strings.
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
    opening = re.compile(r'\{\s*"')
    position = 0
    while match := opening.search(answer, position):
        try:
            value, position = decoder.raw_decode(answer, match.start())
        except json.JSONDecodeError as error:
            position = max(error.pos, match.end())
        except RecursionError as error:
            raise ValueError("nested too deeply") from error
        else:
            yield match.start(), position, value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)
