"""Telling the wheels of one release apart by their CUDA and PyTorch."""

import re
from dataclasses import dataclass

from ci_matrix.errors import InputError

WHEEL_FOLDER = "wheelhouse"
SCHEMES = ("local", "package", "plain")
_FIELD = r"\{(?:cuda|cuda_major|torch)\}"
_TEMPLATE = re.compile(
    rf"(\{{version\}}\+|\{{name\}}-)((?:[a-z0-9]|{_FIELD})+(?:[.-](?:[a-z0-9]|{_FIELD})+)*)"
)


@dataclass(frozen=True)
class Variant:
    cuda: str | None = None  # such as "12.8"
    torch: str | None = None

    @property
    def label(self) -> str:
        """The variant's label, such as cu128torch2.9.1 or cpu."""
        return _label(self.fields["cuda"], self.fields["torch"])

    @property
    def fields(self) -> dict[str, str]:
        series = (self.cuda or "").split(".")[:2]
        torch = (self.torch or "").partition("+")[0]
        return {"cuda": "".join(series), "cuda_major": series[0], "torch": torch}


def check_naming(naming: str) -> str:
    if naming not in SCHEMES and not _TEMPLATE.fullmatch(naming):
        raise InputError(
            f"must be 'local', 'package', 'plain' or a template, not {naming!r}",
            hint="A template is like '{version}+pt{torch}cu{cuda}' or '{name}-cuda{cuda_major}x'.",
        )
    return naming


def lacking_fields(naming: str, variant: Variant) -> list[str]:
    """What a template asks for and the build does not have."""
    empty = [field for field, value in variant.fields.items() if not value]
    return [field for field in empty if "{" + field + "}" in naming]


def name_and_version(name: str, version: str, naming: str, variant: Variant) -> tuple[str, str]:
    if naming == "plain":
        return name, version
    template = _TEMPLATE.fullmatch(naming)
    label = template[2].format(**variant.fields) if template else variant.label
    if naming == "package" or naming.startswith("{name}"):
        return f"{name}-{label.replace('.', '-')}", version

    label = label.replace("-", ".")
    local = version.partition("+")[2]
    if f".{local}".endswith(f".{label}"):  # the project's own build has named it already
        return name, version
    # The label comes last, where the index looks for it.
    return name, f"{version}.{label}" if local else f"{version}+{label}"


def label_of(name: str, version: str) -> str | None:
    """The CUDA and PyTorch that a wheel's local version or its name speaks of, spelt as our labels are."""
    local_version = version.partition("+")[2]
    dotted_name = re.sub(r"[-_]", ".", name.lower())
    after_first_word = dotted_name.partition(".")[2]
    for text in (local_version, after_first_word):
        cuda = re.search(r"(?<![a-z])(?:cu(?:da)?(\d+x?)|cpu)", text)
        torch = re.search(r"(?:torch|pt)(\d+(?:\.\d+){0,2})", text)
        if cuda:
            return _label(cuda[1], torch[1] if torch else None)
    return None


def _label(cuda: str | None, torch: str | None) -> str:
    device = f"cu{cuda}" if cuda else "cpu"
    return f"{device}torch{torch}" if torch else device
