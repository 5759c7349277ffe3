"""The names under which GitHub lists an entry's jobs."""

import re
from collections.abc import Iterable

from ci_matrix.github.records import RunJob
from ci_matrix.selection.ruleset import Entry, Ruleset

DOWNLOAD_STEP = "Download the build"
# A called workflow's jobs get the caller's name in front.
CALLED_ON_A_SCHEDULE = re.compile(r"^(?:default|opt-in) workflow / ")
_PART = re.compile(r"^part \d+ / ")


def check_names(entry: Entry, *, is_smoke: bool = False) -> list[str]:
    if entry.shards == 1:
        return [entry.name]
    shards = 1 if is_smoke else entry.shards
    return [f"{entry.name} (shard {shard})" for shard in range(1, shards + 1)]


def without_prefix(name: str) -> str:
    return _PART.sub("", CALLED_ON_A_SCHEDULE.sub("", name))


def lacked_its_build(job: RunJob, peers: Iterable[RunJob]) -> bool:
    """Whether a test failed only because its build did.

    After a matrix of builds every test starts, and that of a failed build fails to download it.
    """
    failed_steps = [step.name for step in job.steps if step.conclusion == "failure"]
    if DOWNLOAD_STEP not in failed_steps:
        return False
    failed = (peer for peer in peers if peer.conclusion not in ("success", "skipped", None))
    return any(job.name.startswith(f"{peer.name} / ") for peer in failed)


def results_of_entries(ruleset: Ruleset, jobs: Iterable[RunJob]) -> dict[str, str]:
    """Map each entry among the finished jobs to "success", or to the conclusion of a shard that failed."""
    ids = {}
    for entry in ruleset.entries:
        for name in check_names(entry):
            ids[name] = entry.id
    results: dict[str, str] = {}
    for job in jobs:
        id = ids.get(job.name) or ids.get(without_prefix(job.name))
        if not id or not job.conclusion:
            continue
        has_failed = results.get(id, "success") != "success"
        if not has_failed:
            results[id] = job.conclusion
    return results
