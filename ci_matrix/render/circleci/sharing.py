"""Jobs whose steps differ only in a few words share them, as a command with parameters."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ci_matrix.render.yaml_text import OneLine

Keys = dict[str, Any]

# CircleCI checks the values of other keys, such as `when`, before it fills parameters in.
_KEYS_THAT_MAY_DIFFER = ("name", "command", "path", "paths", "key", "keys", "working_directory")
_BETWEEN_WORDS = re.compile(r"([\s/'\"]+|\.tar$)")
_OWN_PARAMETER = "<< parameters.shard >>"  # a command cannot read its job's parameters


def share_steps(jobs: Mapping[str, Keys], kinds: Mapping[str, str]) -> tuple[Keys, Keys]:
    """Gives the commands, and the jobs with a call to one in place of their steps."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for key, job in jobs.items():
        shape = repr(_shape(job["steps"]))
        groups[kinds[key], shape].append(key)

    commands: Keys = {}
    shortened = dict(jobs)
    for (kind, _), keys in groups.items():
        first = jobs[keys[0]]
        if len(keys) == 1 or _OWN_PARAMETER in repr(first["steps"]):
            continue
        name = f"steps-of-{kind}s-{len(commands) + 1}"
        parameters = _Parameters(keys)
        steps = parameters.merge([jobs[key]["steps"] for key in keys])
        declared = {parameter: OneLine(type="string") for parameter in parameters.names.values()}
        commands[name] = {"parameters": declared, "steps": steps} if declared else {"steps": steps}
        for row, key in enumerate(keys):
            arguments = OneLine({parameter: values[row] for values, parameter in parameters.names.items()})
            call = {name: arguments} if arguments else name
            shortened[key] = {**jobs[key], "steps": [call]}
    return commands, shortened


def _shape(value: object, may_differ: bool = False) -> object:
    """The value, less the words that a parameter could stand for."""
    if isinstance(value, Mapping):
        return {key: _shape(item, key in _KEYS_THAT_MAY_DIFFER) for key, item in value.items()}
    if isinstance(value, list):
        return [_shape(item, may_differ) for item in value]
    if isinstance(value, str) and may_differ:
        pieces = _BETWEEN_WORDS.split(value)
        program = pieces[0] if " " in value else ""
        words = pieces[::2]
        separators = pieces[1::2]
        # A word with `<` may be CircleCI's own syntax, or an escape of it, and stays where it is.
        fixed_words = [word if "<" in word or ">" in word else "" for word in words]
        return program, separators, fixed_words
    return value


class _Parameters:
    def __init__(self, job_keys: Sequence[str]) -> None:
        self._job_keys = tuple(job_keys)
        self.names: dict[tuple[str, ...], str] = {}  # by the value that it has in each job

    def merge(self, values: Sequence[Any]) -> Any:
        """One value for these of the same shape, with a parameter for each word in which they differ."""
        first = values[0]
        if all(value == first for value in values):
            return first
        if isinstance(first, Mapping):
            merged = {}
            for key in first:
                merged[key] = self.merge([value[key] for value in values])
            return merged
        if isinstance(first, list):
            return [self.merge(items) for items in zip(*values, strict=True)]
        return "".join(self._merge_words(values))

    def _merge_words(self, texts: Sequence[str]) -> Iterator[str]:
        previous_word = ""
        for words in zip(*map(_BETWEEN_WORDS.split, texts), strict=True):
            if len(set(words)) > 1:
                yield f"<< parameters.{self._name_for(words, previous_word)} >>"
                continue
            yield words[0]
            previous_word = words[0].strip() or previous_word

    def _name_for(self, words: tuple[str, ...], previous_word: str) -> str:
        """It is named after the word before it, such as an option."""
        if words not in self.names:
            stem = re.sub(r"[^a-z0-9-]", "", previous_word.lower()).strip("-")
            if tuple(map(str.lower, words)) == self._job_keys:
                stem = "job"
            elif all(re.fullmatch(r"\d+(\.\d+)*", word) for word in words):
                stem = "version"
            elif not stem[:1].isalpha() or stem in (
                "name",
                "context",
                "requires",
                "type",
                "filters",
                "matrix",
            ):
                stem = "value"
            if stem in self.names.values():
                stem += f"_{len(self.names) + 1}"
            self.names[words] = stem
        return self.names[words]
