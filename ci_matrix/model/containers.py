"""`Container`: an image, with Docker's options and a registry's credentials."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from ci_matrix.errors import InputError
from ci_matrix.model import expressions
from ci_matrix.model import fields as f
from ci_matrix.model.base import Definition

IMAGE_NAME = re.compile(r"[A-Za-z0-9][\w.:/@-]*")
_live_line = f.one_line(f.live_text(expressions.IN_STEP))


def image_name(value: object) -> str:
    image: str = _live_line(value)
    if not IMAGE_NAME.fullmatch(expressions.EMBEDDED.sub("x", image)):
        raise InputError(f"must be an image such as 'rockylinux:8', not {image!r}")
    return image


def _option(value: object) -> str:
    option: str = _live_line(value)
    if option.startswith("-"):
        try:
            shlex.split(expressions.EMBEDDED.sub("x", option))
        except ValueError as error:
            raise InputError(f"cannot be split into words ({error}): {option!r}") from None
    return option


@dataclass(frozen=True)
class Container(Definition):
    """A Linux image for a job's `run` steps. Expressions are live in every field."""

    image: str
    _: KW_ONLY
    options: Sequence[str] = ()
    username: str | None = None
    password: str | None = None

    _converters: ClassVar = {
        "image": image_name,
        "options": f.many(_option),
        "username": f.optional(_live_line),
        "password": f.optional(_live_line),
    }

    def _check(self) -> None:
        if (self.username is None) != (self.password is None):
            raise InputError("a Container takes both a username and a password, or neither")
        if self.options and not self.options[0].startswith(("-", "${{")):
            raise InputError(f"a Container's options start with {self.options[0]!r}, which is no option")

    def __str__(self) -> str:
        return self.image

    @property
    def option_line(self) -> str:
        """The options as a shell would take them: "--cap-add SYS_PTRACE" is two words, "A=b c" one."""
        words = []
        for option in self.options:
            stays_as_written = option.startswith("-") or "${{" in option
            words.append(option if stays_as_written else shlex.quote(option))
        return " ".join(words)
