import dataclasses

import pytest

from ci_matrix import Build, Project, Step, When, matrix
from ci_matrix.errors import FailureError, InputError
from ci_matrix.model.pipeline import load_pipeline
from tests.support.cli import run_cli
from tests.support.definitions import pipeline_from, write_definitions


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"cuda": "11.8"}, "linux-cuda11.8"),
        ({"os": " Windows", "cuda": "11.3", "compiler": "VS2019"}, "win-cuda11.3-vs2019"),
        ({}, "linux-cpu"),
        ({"cuda": 11}, "linux-cuda11"),
        (
            {"cpu": "aarch64", "cuda": "12.9", "compiler": "gcc-11", "std": "c++17", "python": "3.12"}
            | {"vars": {"torch": "2.6.0", "abi": True}},
            "linux-arm64-cuda12.9-gcc11-cxx17-py3.12-abitrue-torch2.6.0",
        ),
    ],
)
def test_a_default_name_comes_from_what_was_written(fields, name):
    assert Build(**fields).name == name


def test_replace_renames_only_a_default_name():
    assert dataclasses.replace(Build(cuda="11.8"), cuda="12.4").name == "linux-cuda12.4"
    assert dataclasses.replace(Build(cuda="11.8", name="mine"), cuda="12.4").name == "mine"


def test_one_item_stands_for_a_list():
    assert When(branches="main", labels="CIflow/GPU ") == When(branches=["main"], labels=["ciflow/gpu"])


def test_matrix_varies_the_last_axis_fastest_and_passes_the_rest_through():
    steps = (Step(run=command) for command in ("a", "b"))
    builds = matrix(os=["linux", "windows"], cuda=["11.8", None], archs=["7.5", "8.0"], steps=steps)
    assert [build.name for build in builds] == ["linux-cuda11.8", "linux-cpu", "win-cuda11.8", "win-cpu"]
    assert {(build.archs, len(build.steps)) for build in builds} == {(("7.5", "8.0"), 2)}


def test_functions_see_earlier_results_and_never_an_excluded_row():
    torch = {"11.8": "2.4", "12.6": "2.7"}
    builds = matrix(
        cuda=["11.8", "12.6", "13.0"],
        vars={"torch": lambda build: torch[build.cuda]},
        env=lambda build: {"PIN": f"torch=={build.vars['torch']}"},
        exclude=[{"cuda": "13.0"}, {"torch": "2.4"}],
    )
    assert [build.env for build in builds] == [{"PIN": "torch==2.7"}]


def test_exclude_takes_a_function_and_other_spellings():
    assert [b.cuda for b in matrix(cuda=["12.9", "12.10"], exclude=lambda b: b.cuda_version > (12, 9))] == [
        "12.9"
    ]
    assert len(matrix(os=["linux", "windows"], std=[14, 17], exclude={"os": "win", "std": "c++14"})) == 3


def test_an_exclude_function_sees_derived_values_and_spares_a_row_that_has_none():
    python = {"11.8": "3.9", "12.6": "3.12"}
    builds = matrix(
        cuda=["11.8", "12.6", "13.0"],
        python=lambda build: python[build.cuda],
        exclude=lambda build: build.cuda == "13.0" or build.python != "3.12",
    )
    assert [build.name for build in builds] == ["linux-cuda12.6-py3.12"]


def test_an_exclude_may_nest_vars_as_the_matrix_does():
    assert [build.vars for build in matrix(vars={"n": [1, 2]}, exclude={"vars": {"n": 1}})] == [{"n": "2"}]


MISTAKES = [
    ("Build(cuda=11.10)", "not the number 11.1", "quotes"),
    ("Build(python=3.10)", "not the number 3.1", "quotes"),
    ("Build(vars={'torch': 2.10})", "at 'torch'", "quotes"),
    ("Build(cuad='11.8')", "no field 'cuad'", "'cuda'"),
    ("Build(os='linus')", "cannot be 'linus'", "'linux'"),
    ("Build('linux')", "TypeError", "Name the arguments"),
    ("Build(cuda='12.7')", "12.7", "12."),
    ("Build(cuda='12.4', components=['cublass'])", "cublass", "'cublas'"),
    ("Build(cuda='12.4', tests=[Test(Runner('x', gpu='T44'))])", "T44", "T4"),
    ("Build(), Build()", "duplicate name 'linux-cpu'", "name="),
    ("[Build()] * 2", "duplicate name", "2 times"),
    ("Build(name='a.b'), Build(name='A_b')", "duplicate name 'A_b', first used as 'a.b'", "name="),
    ("Build(cuda='12.4', tests=[Test(), Test()])", "duplicate name 'linux-cuda12.4 / cpu'", "name="),
    ("Build(when=When(schedule='0 24 * * *'))", "bad cron", "from 0 to 23"),
    ("Build(when=When(schedule='@daily'))", "bad cron", "0 0 * * *"),
    ("Build(when=When(schedule='0 0 30 2 *'))", "bad cron", "no such day"),
    ("Build(when=When(schedule='* * * * *'))", "more often", "5 minutes"),
    ("Build(when=When(labels=['gpu tests']))", "cannot hold", "'ciflow/gpu-tests'"),
    ("Build(when=When(paths=['!docs/**']))", "only excludes", "'**'"),
    ("Build(when=When(branches=['+x']))", "bad pattern", "backslash"),
    ("Build(when=When(branches=['a b']))", "no name in git", "a b"),
    ("matrix(cuda=['11.8'], exclude=[{'cuda': '11.7'}])", "matches nothing", "'11.8'"),
    ("matrix(vars={'torch': ['2']}, exclude=[{'troch': '2'}])", "matches nothing", "'torch'"),
    ("matrix(cuda=['11.8'], exclude=lambda b: False)", "matches nothing", "function"),
    ("matrix(cuda=[])", "empty axis", "cuda"),
    ("matrix(cuda=['11.8'], exlude=[])", "no field", "'exclude'"),
    ("matrix(vars={k: list(range(10)) for k in 'abcdefghi'})", "1,000,000,000", "limit"),
    ("matrix(cuda=['11.8'], env=lambda b: {}[b.cuda])", "KeyError", "11.8"),
    ("Build(steps=['make'])", "must be a Step", "Step(run='make')"),
    ("Build(steps=[Step(run='a', uses='b/c@d')])", "either run or uses", ""),
    ("Build(steps=[Step(run='echo ${{ github.head_ref }}')])", "works only in env", "use the variable"),
    ("Build(name='${{ x }}')", "works only in env", ""),
    ("Build(name='a\\nb')", "one line", ""),
    ("Build(env={'A': '${{ x'})", "not closed", ""),
    ("Build(env={'A B': 'x'})", "cannot have the key", "underscores"),
    ("Build(vars={'cuda': 'x'})", "CI_MATRIX_CUDA", ""),
    ("Build(archs={'7.5', '8.0'})", "a set has no order", ""),
    ("Build(artifacts=['../up'])", "inside the checkout", ""),
    ("Build(artifacts=['C:\\\\up'])", "inside the checkout", ""),
    ("Build(tests=[Test(shards=257)])", "from 1 to 256", ""),
    ("Build(timeout=361)", "360 minutes", ""),
    ("Build(os='windows', container='a:b')", "needs a Linux runner", ""),
    ("Build(needs=['linux-cpuu'])", "neither", "'linux-cpu'"),
    ("Build(name='a', needs='b'), Build(name='b', needs='a')", "circle: a -> b -> a", ""),
    ("Build(env={'A': '${{ runner.temp }}/x'})", "uses runner, which GitHub does not offer", "a Step's env"),
    ("Build(env={'A': '${{ matrix.cuda }}'})", "matrix.cuda, which would be empty", "CI_MATRIX_"),
    ("Build(env={'A': '${{ secret.A }}'})", "uses secret", "'secrets'"),
    ("Build(env={'A': '${{ github.sha }}' + 'x' * 21000})", "limit is 21,000", ""),
    ("Build(steps=Step('a', condition='secrets.A'))", "uses secrets", "env.NAME"),
    ("Build(steps=Step('a', condition='env.A = 1'))", "malformed", "=="),
    ("Build(github={'services': {'db': {'ports': ['${{ vars.A = 1 }}']}}})", "malformed", "=="),
    ("Build(steps=Step('a', github={'timeout-minutes': '${{ vars.T'}))", "not closed", ""),
    ("Build(runner='${{ env.RUNNER }}')", "uses env", ""),
    ("Build(env={'PATH': 'bin:$PATH'})", "would lose PATH", "export"),
    ("Build(env={'ci_matrix_shard': 3})", "cannot set", "shards"),
    ("Build(vars={'nvcc_flags': '-G'})", "CI_MATRIX_NVCC_FLAGS", ""),
    ("Build(steps=Step('a', shell='bash {0} ${HOME}'))", "only braces", ""),
    ("Build(steps=Step('a', shell='cmd'))", "only Windows", "pwsh"),
    ("Build(os='windows', steps=Step(uses='docker://alpine'))", "needs a Linux runner", ""),
    ("Build(container='a:b', cache_toolkit=True)", "cannot keep what is installed", "preinstalled"),
    ("Build(container='a:b', caches=Cache('~/.ccache'))", "does not see the cache", "inside the checkout"),
    ("Build(artifacts='~/out')", "inside the checkout", ""),
    ("Build(artifacts=['!a/b', 'a'])", "starts with '!a/b'", ""),
    ("matrix(vars={'n': 'ab'}, runner=['ubuntu-22.04', 'ubuntu-24.04'])", "no runner is both", "no axis"),
    ("matrix(cuda=['11.8'], exclude='11.8')", "a dict with a key", "'11.8'"),
    ("Build(when=When(branches='refs/heads/main'))", "without refs/", "'main'"),
    ("Build(when=When(paths='./src/'))", "no changed file", "'src/**'"),
    (r"Build(when=When(paths=r'src\**'))", "no changed file", "'src/**'"),
    ("Build(permissions={'id_token': 'read'})", "no such permission", ""),
    ("Build(name='Default gate')", "the tool's own checks", ""),
    ("[Build(name=n, artifacts='x') for n in ('a:', 'a*')], Build(needs=['a:', 'a*'])", "artifacts/a-", ""),
    ("Project(Build(), checkout={'sparse-checkout': 'src'})", "must include .github", ""),
    ("Buidl()", "NameError", "'Build'"),
    ("1 / 0", "ZeroDivisionError", ""),
    ("exit(3)", "SystemExit", ""),
    ("Build(,)", "SyntaxError", ""),
]


@pytest.mark.parametrize(("code", "cause", "advice"), MISTAKES)
def test_a_mistake_gets_its_line_and_advice(tmp_path, code, cause, advice):
    with pytest.raises(InputError) as caught:
        pipeline_from(tmp_path, f"project = Project(builds=[\n    {code},\n])")
    assert str(caught.value).startswith(".github/build_definitions.py:3: ")
    assert cause in str(caught.value)
    assert advice in str(caught.value)


@pytest.mark.parametrize("tool", ["ci-matrix", "ci_matrix==0.1.0", "git+https://example.com/a/b", "-e ."])
def test_the_tool_must_be_pinned_and_not_from_an_index(tool):
    with pytest.raises(InputError, match="Pin it"):
        Project([Build()], tool=tool)


def test_the_command_shows_no_traceback_unless_asked(tmp_path):
    write_definitions(tmp_path, "raise RuntimeError('no luck')")
    plain, debug = run_cli("generate", cwd=tmp_path), run_cli("generate", "--debug", cwd=tmp_path)
    assert (plain.returncode, plain.stderr) == (
        2,
        "error: .github/build_definitions.py:2: RuntimeError: no luck\n",
    )
    assert "Traceback" in debug.stderr


def test_every_impossible_combination_is_reported_at_once(tmp_path):
    text = "project = Project([\nBuild(cuda='11.8', compiler='gcc-13'),\nBuild(cuda='13.0', archs='5.0'),\n])"
    with pytest.raises(
        FailureError, match=r"(?s)py:3: linux-cuda11.8-gcc13: .*gcc-11.*py:4: linux-cuda13.0: "
    ):
        pipeline_from(tmp_path, text)


def warnings_of(tmp_path, builds):
    return [str(finding) for finding in pipeline_from(tmp_path, f"project = Project([{builds}])").findings]


def test_a_waiver_is_visible(tmp_path):
    (warning,) = warnings_of(tmp_path, "Build(cuda='11.8', compiler='gcc-12', allow_unsupported=True)")
    assert "waived by allow_unsupported" in warning


def test_a_build_pulled_into_pull_requests_warns(tmp_path):
    (warning,) = warnings_of(tmp_path, "Build(name='a', when=When()), Build(name='b', needs='a')")
    assert "a runs on pull requests although its `when` leaves them out: b needs it" in warning


@pytest.mark.parametrize(
    ("build", "text"),
    [
        ("Build(runner='ubuntu-24.4')", "does not know the runner ubuntu-24.4"),
        ("Build(cuda='12.4', tests=Test(Runner('windows-t4', gpu='T4')))", "label says windows"),
        ("Build(cuda='12.4', toolkit='preinstalled')", "has no preinstalled CUDA"),
    ],
)
def test_a_runner_that_probably_cannot_do_the_job_warns(tmp_path, build, text):
    (warning,) = warnings_of(tmp_path, build)
    assert text in warning


def test_the_same_warning_is_given_once(tmp_path):
    (warning,) = warnings_of(tmp_path, "matrix(vars={'n': [1, 2, 3, 4, 5]}, runner='ubuntu-22.04')")
    assert "linux-cpu-n1, linux-cpu-n2, linux-cpu-n3 and 2 more: ubuntu-22.04 is deprecated" in warning


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_definitions_load_as_editors_save_them(tmp_path, encoding):
    path = write_definitions(tmp_path, "project = Project([Build(name='café', steps=Step(run='''a\nb'''))])")
    path.write_bytes(path.read_text(encoding="utf-8").replace("\n", "\r\n").encode(encoding))
    (job,) = load_pipeline(path).jobs
    assert (job.name, job.written.steps[0].run) == ("café", "a\nb")


def test_neighbouring_files_can_be_imported_and_are_read_afresh(tmp_path):
    path = write_definitions(tmp_path, "from versions import CUDA\nproject = Project([Build(cuda=CUDA)])")
    for version in ("11.8", "12.4"):
        path.with_name("versions.py").write_text(f"CUDA = '{version}'")
        assert load_pipeline(path).jobs[0].name == f"linux-cuda{version}"
    assert not list(tmp_path.rglob("__pycache__"))


def test_the_suite_runs_once_for_each_runner_where_it_runs_most(tmp_path):
    pipeline = pipeline_from(
        tmp_path,
        """
        t4, steps = Runner("t4", gpu="T4"), [Step(run="ctest")]
        tests = [Test(t4, name="slow", steps=steps, when=When()), Test(t4, name="a")]
        tests += [Test(t4, name="b", steps=steps)]
        project = Project([Build(cuda="12.4", tests=[*tests, Test()]), Build(cuda="12.6", steps=steps)])
        """,
    )
    assert [job.test_name or job.name for job in pipeline.jobs if job.kernels] == [
        "linux-cuda12.4",
        "a",
        "cpu",
    ]
