"""Finding the goal and the variables with which make compiles CUDA on a runner."""

import re

from ci_matrix.starter.flags import FIXED_TOOLKIT, archs_in
from ci_matrix.starter.make.call import JOBS_COMPILERS, Call
from ci_matrix.starter.notes import Notes
from ci_matrix.starter.recipe import TOOLKIT, UNKNOWN, Platform, switch_rank

_PINNED_COMPILER = re.compile(r"(?=/|.*\d$)(?:/\S*/)?(gcc|g\+\+)(?:-?[\d.]+)?")
_ARCH_NAME = re.compile(r"(?i)arch|compute|gencode|capab|(^|_)(sms?|cc|ccap)(_|$)")
_ARCH_OPTION = re.compile(r"""(--?(gencode|generate-code|arch|gpu-architecture|code|gpu-code)[= ]+\S+\s*)+""")
_ARCH_WITHOUT_NUMBER = re.compile(r"(sm_|compute_|-arch[= ])(?![\w\"'])")
_TOOLKIT_FOLDERS = (TOOLKIT, f"{TOOLKIT}/include", f"{TOOLKIT}/lib64")
_TOOLKIT_OPTIONS = (f"-I{TOOLKIT}/include", f"-L{TOOLKIT}/lib64")
_MOST_VARIABLES = 6
_MOST_GOALS = 12
_OLDEST_USUAL_ARCH = 35  # CUDA 11.8's


def best_call(call: Call, platform: Platform, notes: Notes) -> Call:
    if not call.run.nvcc_commands:
        call = _with_cuda_switch(call, notes) or _with_cuda_goal(call, platform, notes) or call
    call = _with_all_for_an_object(call, notes)
    call = _without_running(call, notes)
    call = _with_usable_archs(call, platform, notes)
    call = _with_our_toolkit(call, notes)
    call = _with_our_folders(call, notes)
    return _with_our_compilers(call, notes)


def _with_cuda_switch(call: Call, notes: Notes) -> Call | None:
    asked = {name: values for name, values in call.makefile.asked.items() if name.isidentifier()}
    for name, value in [*_switches(asked), *_choices(asked)]:
        tried = call.with_variable(name, value)
        if tried.run.works:
            notes.add("guess", f"{name}={value} turns CUDA on")
            return tried
    return None


def _switches(asked: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Settings whose name speaks of CUDA, such as USE_CUDA=1."""
    ranked = []
    for name in asked:
        if rank := switch_rank(name):
            ranked.append((rank, name))
    likeliest = sorted(ranked)[:_MOST_VARIABLES]
    return [(name, value) for _, name in likeliest for value in ("1", "yes", "true", "ON")]


def _choices(asked: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Settings whose value speaks of CUDA, such as BACKEND=cuda."""
    ranked = set()
    for name, values in asked.items():
        for value in filter(_can_be_written, values):
            if rank := switch_rank(value):
                ranked.add((rank, name, value))
    likeliest = sorted(ranked)[: 3 * _MOST_VARIABLES]
    return [(name, value) for _, name, value in likeliest]


def _with_cuda_goal(call: Call, platform: Platform, notes: Notes) -> Call | None:
    """Some Makefiles have a goal for each generation of GPUs, so one that the release can build is best."""
    names = [name for name in call.makefile.rules if re.fullmatch(r"\w[\w./-]*", name)]
    likely = [name for name in names if switch_rank(name) or name in ("all", "build")]
    others = [name for name in names if not re.search(r"clean|install|run|test|check|\.", name)]
    first_working = None
    for goal in dict.fromkeys([*likely[:_MOST_GOALS], *others[:_MOST_GOALS]]):
        tried = call.with_goal(goal)
        if tried.run.works and (not first_working or _has_usable_archs(tried, platform)):
            first_working = tried
            if goal in likely or _has_usable_archs(tried, platform):
                break
    if first_working:
        notes.add("guess", f"the target {first_working.goal}, since the default one compiles no CUDA")
    return first_working


def _with_all_for_an_object(call: Call, notes: Notes) -> Call:
    """The first rule is the default goal, and may be only an object's."""
    default = call.makefile.default_goal
    if call.goal or not default.endswith(".o") or "all" not in call.makefile.rules:
        return call
    notes.add("guess", f"the target all, since the default one is only {default}")
    return call.with_goal("all")


def _without_running(call: Call, notes: Notes) -> Call:
    """A build's runner has no GPU, so a goal that starts its program is exchanged for the program."""
    commands = [command.lstrip("@-").split() for command in call.run.commands]
    started = {words[0] for words in commands if words}
    programs = [name for name in call.makefile.rules if f"./{name}" in started]
    if len(programs) != 1:
        return call
    tried = call.with_goal(programs[0])
    if not tried.run.works:
        return call
    notes.add("guess", f"the target {tried.goal}, since the default one also runs it")
    return tried


def _has_usable_archs(call: Call, platform: Platform) -> bool:
    if call.run.error or _ARCH_WITHOUT_NUMBER.search(call.nvcc_flags):
        return False
    return set(archs_in(call.nvcc_flags)) <= set(platform.release.archs)


def _with_usable_archs(call: Call, platform: Platform, notes: Notes) -> Call:
    """Replaces architectures that come from asking a GPU, or that the release has dropped."""
    if _has_usable_archs(call, platform):
        return call
    # Flags of other kinds are copied to the command line only if no usual release would work without.
    archs = archs_in(call.nvcc_flags)
    may_copy_flags = any(int(arch.rstrip("af")) < _OLDEST_USUAL_ARCH for arch in archs)
    variables = call.variables()
    shortest_first = sorted(variables, key=lambda name: len(variables[name]))
    candidates = []
    for name in shortest_first:
        values = _arch_values(name, variables[name], platform.arch, may_copy_flags)
        candidates += [(name, value) for value in values]
    for name, value in candidates[: 3 * _MOST_VARIABLES]:
        tried = call.with_variable(name, value)
        if _has_usable_archs(tried, platform) and archs_in(tried.nvcc_flags):
            notes.add("guess", f"{name}={value}: the Makefile's own needs a GPU or an older CUDA")
            return tried
    return call


def _arch_values(name: str, value: str, arch: str, may_copy_flags: bool) -> list[str]:
    flag = f"-arch=sm_{arch}"
    if _ARCH_OPTION.fullmatch(value):
        return [flag]
    if re.fullmatch(r"(sm|compute)_\S*", value):
        return [f"{value.partition('_')[0]}_{arch}"]
    if _ARCH_NAME.search(name) and re.fullmatch(rf"[\d. ,;{UNKNOWN}]*", value):
        return [arch, f"sm_{arch}", flag]
    if may_copy_flags and archs_in(value) and _can_be_written(value):
        other_flags = _ARCH_OPTION.sub("", value).strip()
        return [f"{other_flags} {flag}".strip()]
    return []


def _with_our_toolkit(call: Call, notes: Notes) -> Call:
    """The job's toolkit is at $CUDA_PATH, which need not be /usr/local/cuda."""
    for _ in range(_MOST_VARIABLES):
        if not FIXED_TOOLKIT.search(" ".join(call.run.commands)):
            break
        fixed = {
            name: value
            for name, value in call.variables().items()
            if name not in call.overrides and FIXED_TOOLKIT.search(value) and _can_be_written(value)
        }
        if not fixed:
            if any(FIXED_TOOLKIT.match(command.lstrip("@")) for command in call.run.nvcc_commands):
                notes.add("unknown", "how to make it take the job's nvcc: a rule has its own path")
            break
        shortest = min(fixed, key=lambda name: len(fixed[name]))
        call = call.with_variable(shortest, FIXED_TOOLKIT.sub(TOOLKIT, fixed[shortest]))
        notes.add("found", f"{shortest} says where CUDA is")
    return call


def _with_our_folders(call: Call, notes: Notes) -> Call:
    """Some Makefiles leave it to the user to say where CUDA's headers and libraries are."""
    variables = call.variables()
    unset = [name for name, value in variables.items() if not value and switch_rank(name)]
    for name in unset[: 2 * _MOST_VARIABLES]:
        for folder in _TOOLKIT_FOLDERS:
            tried = call.with_variable(name, folder)
            if _toolkit_options_in(tried) > _toolkit_options_in(call):
                notes.add("guess", f"{name} says where CUDA is, and has no default")
                call = tried
                break
    return call


def _toolkit_options_in(call: Call) -> int:
    return sum(word in _TOOLKIT_OPTIONS for word in " ".join(call.run.commands).split())


def _with_our_compilers(call: Call, notes: Notes) -> Call:
    """A compiler of one version may be absent, or may not suit the job's CUDA."""
    for name, value in call.variables().items():
        if pinned := _PINNED_COMPILER.fullmatch(value):
            call = call.with_variable(name, JOBS_COMPILERS[pinned[1]])
            notes.add("guess", f"{name} may be the job's compiler in place of {value}")
    return call


def _can_be_written(value: str) -> bool:
    return bool(re.fullmatch(r"[\w ./=,+:-]{1,200}", value, re.ASCII))
