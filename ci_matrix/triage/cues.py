"""For a pattern, short runs of characters of which every match must hold one.

An automaton of the patterns themselves has a state for each combination of their `.*` and `{0,80}`,
and spends seconds building them. One of cues is little more than a trie.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# A cue is a pattern without repetition. Its weight says roughly how rare it is.
Cues = dict[str, float]
CHARACTER_CLASS = r"\[\^?\]?(?:\\.|\[:\^?\w+:\]|[^\]])*\]"
_TOKEN = re.compile(
    r"(\(\?[a-zA-Z-]*\)|\((?:\?P?<\w+>|\?[a-zA-Z-]*:)?|(?:[\w ,:;=<>!#@%&/'\"-](?![*+?{]))+"
    rf"|\\[pPx]\{{[^}}]*\}}|\\[pP]\w|\\x..|\\[0-7]{{1,3}}|\\.|{CHARACTER_CLASS}|.)"
    r"(?:([*+?]|\{\d+(?:,\d*)?\})\??)?",
    re.DOTALL | re.ASCII,
)
_NOTHING: Cues = {"": 0}
_EVERYDAY = re.compile(r"(?i)e?rrors?|f?ailed|f?atal|t?ests?|c?uda|cannot")
_MOST_CUES = 64
_RARE_ENOUGH = 8
_RARE_ANYWHERE = 6
# What can stand between a line's prefixes and its text.
_LINE_START = r"(?:(?m:^)|[\x01-\x20>\]:|\x80-\xff])"


@dataclass(frozen=True)
class _Part:
    cues: Cues
    is_whole: bool  # the cues spell out every match, so that they can be joined to their neighbours


def cues_of(pattern: bytes) -> list[bytes]:
    text = pattern.decode("latin-1")
    if r"\Q" in text:
        return [b""]
    fold = bool(re.search(r"\(\?[a-zA-Z]*i[a-zA-Z-]*\)", text))
    cues = _group(iter(_TOKEN.findall(text)), fold)[0].cues
    return [_without_needless_start(cue, weight).encode("latin-1") for cue, weight in cues.items()]


def _without_needless_start(cue: str, weight: float) -> str:
    """A line may start after any space, so each cue that asks for that makes the automaton slower."""
    return cue.removeprefix(_LINE_START) if weight >= _RARE_ANYWHERE else cue


def _group(tokens: Iterator[tuple[str, str]], fold: bool) -> tuple[_Part, str]:
    """Reads to the closing bracket, and also gives the repetition that follows it."""
    branches: list[list[_Part]] = [[]]
    closing = ""
    for token, repeat in tokens:
        if token == ")":
            closing = repeat
            break
        if token == "|":
            branches.append([])
        elif token.startswith("(") and not token.endswith(")"):
            folds = fold or bool(re.match(r"\(\?[a-zA-Z]*i[a-zA-Z-]*:", token))
            branches[-1] += _repeated(*_group(tokens, folds))
        else:
            branches[-1] += _repeated(_Part(_single(token, fold), True), repeat)
    parts = [_sequence(branch) for branch in branches]
    cues = {cue: weight for part in parts for cue, weight in part.cues.items()}
    return _Part(cues, all(part.is_whole for part in parts)), closing


def _single(token: str, fold: bool) -> Cues:
    if token in ("$", r"\b", r"\B", r"\A", r"\z") or token.startswith("("):
        return _NOTHING
    if token == "^":
        return {_LINE_START: 0.5}
    if token in (".", r"\S", r"\w", r"\W", r"\D") or token.startswith("[^"):
        return {".": 0}
    if token == r"\d" or token[0] == "[":
        weight = 0.5
    elif token[0] == "\\":
        weight = 1
    else:
        weight = len(_EVERYDAY.sub("..", token))
    text = "\\" + token if token in ("{", "}") else token
    return {f"(?i:{text})" if fold else text: weight}


def _repeated(part: _Part, repeat: str) -> list[_Part]:
    gap = _Part(_NOTHING, False)
    if not repeat:
        return [part]
    if repeat == "?":
        return [_Part(part.cues | _NOTHING, True) if part.is_whole else gap]
    if len(repeat) == 1:
        least = 1 if repeat == "+" else 0
    else:
        bounds = repeat[1:-1].split(",")
        least = int(bounds[0])
    if repeat == f"{{{least}}}" and least <= 4:
        return [part] * least
    copies = [part] * min(least, 4)
    return [*copies, gap, *copies]


def _sequence(parts: list[_Part]) -> _Part:
    """The rarest of the runs into which gaps, and too many spellings, cut it."""
    runs = [_NOTHING]
    for part in parts:
        last = runs[-1]
        if not part.is_whole:
            runs += [part.cues, _NOTHING]
        elif len(part.cues) > 1 and _is_complete(last, part.cues):
            runs.append(part.cues)
        else:
            joined = {}
            for head, head_weight in last.items():
                for tail, tail_weight in part.cues.items():
                    joined[head + tail] = head_weight + tail_weight
            runs[-1] = joined
    return _Part(max(runs, key=_rarity), len(runs) == 1)


def _is_complete(run: Cues, spellings: Cues) -> bool:
    return len(run) * len(spellings) > _MOST_CUES or _rarity(run) >= _RARE_ENOUGH


def _rarity(cues: Cues) -> float:
    return min(cues.values())
