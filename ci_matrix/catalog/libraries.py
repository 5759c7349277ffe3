"""The version macros that the toolkit's libraries define, for judging `#if` guards."""

from collections.abc import Iterator, Mapping

from ci_matrix.catalog.versions import parse_version

MATH_LIBRARIES = ("cublas", "cufft", "curand", "cusolver", "cusparse")
LIBRARIES = (*MATH_LIBRARIES, "thrust")


def version_macros(versions: Mapping[str, str]) -> Iterator[tuple[str, int]]:
    for library, version in versions.items():
        padded = (*parse_version(version), 0, 0)
        major, minor, patch = padded[:3]
        if library == "thrust":
            yield from _thrust_macros(major, minor, patch)
        else:
            yield from _math_macros(library.upper(), major, minor, patch)


def _math_macros(name: str, major: int, minor: int, patch: int) -> Iterator[tuple[str, int]]:
    yield from {f"{name}_VER_MAJOR": major, f"{name}_VER_MINOR": minor, f"{name}_VER_PATCH": patch}.items()
    # cuBLAS gained a digit somewhere between 11.6 and 11.9, so for those between we do not know.
    if name != "CUBLAS" or (major, minor) <= (11, 6):
        yield f"{name}_VERSION", major * 1000 + minor * 100 + patch
    elif (major, minor) >= (11, 9):
        yield f"{name}_VERSION", major * 10000 + minor * 100 + patch


def _thrust_macros(major: int, minor: int, patch: int) -> Iterator[tuple[str, int]]:
    """CUB has shipped beside Thrust, under the same number, since 1.9.9."""
    for name in ("THRUST", "CUB") if (major, minor, patch) >= (1, 9, 9) else ("THRUST",):
        yield f"{name}_VERSION", major * 100_000 + minor * 100 + patch
        yield f"{name}_MAJOR_VERSION", major
        yield f"{name}_MINOR_VERSION", minor
        yield f"{name}_SUBMINOR_VERSION", patch
