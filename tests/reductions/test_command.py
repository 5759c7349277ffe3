"""`kernels test` and `kernels build`, as a user runs them."""

import itertools
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ci_matrix.catalog import load_catalog
from ci_matrix.errors import FailureError, InputError
from ci_matrix.reductions.build import build_kernels, default_arch
from ci_matrix.reductions.device_compilers import Nvcc
from ci_matrix.reductions.host_compiler import HostCompiler
from ci_matrix.reductions.manifest import Manifest, Program, describe, open_build, read_manifest
from ci_matrix.reductions.methods import OPERATIONS, choose_method
from ci_matrix.reductions.program import run_program
from ci_matrix.reductions.runner import Target, cupy_extra, run_suite
from ci_matrix.reductions.source import ELEMENTS, PART_DTYPES, WALKS, Kernel, kernels_to_build, source_digest
from ci_matrix.system.driver import LocalGpu, find_gpu
from ci_matrix.system.host import host_platform
from tests.support.cli import run_cli

DATA = Path(__file__).parent / "data"
without_gpu = pytest.mark.skipif(find_gpu() is not None, reason="this machine has a GPU")


@pytest.fixture
def suite(kernel_cache):
    def run(*options, cwd=None, **env):
        return run_cli("kernels", "test", *options, cwd=cwd, env={"CI_MATRIX_CACHE_DIR": kernel_cache, **env})

    return run


def names_in(junit):
    return [case.get("name") for case in ElementTree.parse(junit).iter("testcase")]


@without_gpu
def test_the_suite_passes_on_the_cpu_and_says_so(suite, tmp_path):
    summary, junit = tmp_path / "summary.md", tmp_path / "reports" / "junit.xml"
    done = suite("--json", "--junit", junit, GITHUB_STEP_SUMMARY=summary)
    result = json.loads(done.stdout)
    assert (done.returncode, result["ok"], result["device"], result["failed"]) == (0, True, "cpu", 0)
    assert result["passed"] == len(names_in(junit)) > 800
    assert "No GPU was found" in done.stderr
    assert f"| `{result['compiler']}` | {result['passed']} | 0 | 0 |" in summary.read_text()


@pytest.mark.gpu
@pytest.mark.skipif(find_gpu() is None, reason="needs a GPU")
def test_the_suite_passes_on_the_gpu_from_a_build(suite, tmp_path):
    assert run_cli("kernels", "build", "--out", tmp_path).returncode == 0
    result = json.loads(suite("--from", tmp_path, "--device", "gpu", "--json").stdout)
    assert (result["ok"], result["device"], result["compiler"][:4]) == (True, "gpu", "nvcc")
    assert result["program"]["status"] == "passed"
    checked = suite("--from", tmp_path, "--json", CI_MATRIX_SMOKE=1, CI_MATRIX_COMPUTE_SANITIZER="memcheck")
    assert json.loads(checked.stdout)["sanitizer"] == {"tool": "memcheck", "clean": True}


def test_shards_of_the_smoke_selection_cover_it_once(suite, tmp_path):
    for name, shard in (("all", "1/1"), ("first", "1/2"), ("second", " 2 / 2 ")):
        suite(
            "--device=CPU",
            "--shard",
            shard,
            "--junit",
            name,
            "-k",
            "float32",
            cwd=tmp_path,
            CI_MATRIX_SMOKE=1,
        )
    everything, first, second = (names_in(tmp_path / name) for name in ("all", "first", "second"))
    assert sorted(first + second) == sorted(everything)
    assert 10 < len(first) < len(everything) < 100


def test_the_users_pytest_settings_take_no_part(suite, tmp_path):
    for name in ("conftest.py", "broken_plugin.py"):
        (tmp_path / name).write_text("raise SystemExit('the user\\'s code ran')")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    hostile = {"PYTEST_ADDOPTS": "--no-such-option", "PYTEST_PLUGINS": "broken_plugin"}
    done = suite("--device", "cpu", "-k", "test_plans", cwd=tmp_path, **hostile)
    assert done.returncode == 0, done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "broken_plugin.py",
        "conftest.py",
        "pytest.ini",
    ]


@without_gpu
@pytest.mark.parametrize("command", [("test", "--device", "gpu"), ("bench",)])
def test_asking_for_a_gpu_that_is_not_there_fails(command):
    done = run_cli("kernels", *command, "--json")
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (1, False)
    assert "NVIDIA driver" in done.stderr


@pytest.mark.parametrize(
    ("options", "env", "code", "message"),
    [
        (("--shard", "3/2"), {}, 2, "is not I/N"),
        (("--shard", "0/2"), {}, 2, "is not I/N"),
        (("--from", "nowhere"), {}, 2, "holds no manifest.json"),
        (("-k", "no_such_test"), {}, 2, "no test is selected"),
        (("-k", "("), {}, 2, "pytest could not use"),
        (("--junit", DATA), {}, 2, "is a folder"),
        (("--junit", Path(__file__, "junit.xml")), {}, 2, "test_command.py is a file"),
        ((), {"CXX": 'g++ "-O2'}, 2, "cannot be split into words"),
        ((), {"CXX": "no-such-compiler"}, 1, "CXX is 'no-such-compiler'"),
    ],
)
def test_bad_options(suite, options, env, code, message):
    done = suite("--device", "cpu", *options, **env)
    assert (done.returncode, message in done.stderr) == (code, True), done.stderr


@pytest.mark.parametrize(
    ("options", "env", "code", "message"),
    [
        ((), {"CUDACXX": "no-such-nvcc"}, 1, "where CUDACXX points"),
        ((), {"CUDACXX": None, "CUDA_PATH": "nowhere"}, 1, "where CUDA_PATH points"),
        ((), {"CUDACXX": sys.executable}, 1, "is not nvcc"),
        (("--nvrtc", "nowhere.so"), {}, 2, "is not a file"),
        (("--nvrtc", __file__), {}, 2, "could not be loaded as NVRTC"),
    ],
)
def test_a_build_without_a_compiler(tmp_path, options, env, code, message):
    done = run_cli("kernels", "build", "--out", tmp_path / "out", *options, env=env)
    assert (done.returncode, message in done.stderr) == (code, True), done.stderr
    assert not (tmp_path / "out").exists()


def test_the_package_and_the_build_import_nothing_heavy():
    script = "import sys, ci_matrix.reductions.build, ci_matrix.reductions.runner; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pytest", "cupy"} & set(loaded.split())


@pytest.fixture
def build(tmp_path):
    folder = tmp_path / "build"
    folder.mkdir()
    for element in ELEMENTS:
        (folder / f"{element}.ptx").write_text(element)
    modules = {element: describe(folder / f"{element}.ptx") for element in ELEMENTS}
    Manifest("NVRTC 10.2", ("75-virtual",), source_digest(), modules).write(folder)
    return folder


def test_a_build_can_move(build, tmp_path):
    assert open_build(Path(shutil.move(build, tmp_path / "elsewhere"))).compiler == "NVRTC 10.2"


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("f32.ptx", "cut short", "module for f32 is missing or has changed"),
        ("manifest.json", '{"format": 2}', "has format 2"),
        ("manifest.json", "[]", "is not a kernel manifest"),
        ("manifest.json", "{", "is not a kernel manifest"),
        pytest.param("manifest.json", "[" * 10**5, "is not a kernel manifest", id="nested"),
    ],
)
def test_a_damaged_build_is_refused(build, file, text, message):
    (build / file).write_text(text)
    with pytest.raises(InputError, match=message):
        open_build(build)


@pytest.mark.parametrize(("out", "message"), [(".", "Delete it"), ("manifest.json", "is not a folder")])
def test_a_build_overwrites_nothing_that_is_not_a_build(tmp_path, out, message):
    (tmp_path / "manifest.json").write_text('{"name": "an app"}')
    with pytest.raises(InputError, match=message):
        build_kernels(tmp_path / out, Nvcc("nvcc", "13.0.88"), ["7.5"])
    assert (tmp_path / "manifest.json").read_text() == '{"name": "an app"}'


def test_a_gpu_back_end_that_cannot_start_is_reported_once(build, tmp_path, monkeypatch):
    (tmp_path / "cupy.py").write_text("raise ImportError('libcudart is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    outcome = run_suite(Target("gpu", "", "", ("--gpu", f"--build={build}")), [], None)
    assert ["libcudart is missing" in message for _, message in outcome.failures] == [True]


def test_a_build_of_other_source_is_refused_and_not_recompiled(build):
    replace(read_manifest(build), source="0" * 20).write(build)
    with pytest.raises(InputError, match="another version of the kernels"):
        open_build(build)


def test_a_stored_manifest_of_format_1_opens():
    manifest = read_manifest(DATA / "format-1")
    assert (manifest.compiler, manifest.archs) == ("nvcc 13.0.88", ("9.0",))
    assert manifest.modules["f16"].file == "reductions-f16.fatbin"
    with pytest.raises(InputError, match="was built from another version of the kernels"):
        open_build(DATA / "format-1")


def test_the_chosen_part_has_each_walk_and_each_operation():
    part = {kernel for kernels in kernels_to_build(complete=False).values() for kernel in kernels}
    for dtype, name, walk in itertools.product(PART_DTYPES, OPERATIONS, WALKS):
        method = choose_method(name, dtype, 100)
        assert Kernel(walk, method.operation, method.element) in part


@pytest.mark.skipif(sys.platform != "linux", reason="shell scripts stand in for the program")
@pytest.mark.parametrize(
    ("system", "text", "result"),
    [
        (None, "#!/bin/sh\necho started", "passed"),
        (None, "#!/bin/sh\necho started; echo the sum is 1; exit 1", "failed: the sum is 1"),
        (None, "#!/bin/sh\necho GLIBC_2.38 not found >&2; exit 1", "not run: GLIBC_2.38 not found"),
        (None, "for another processor", "not run: it cannot be started: Exec format error"),
        ("windows-x64", "MZ", "not run: it was linked for windows-x64"),
    ],
)
def test_a_host_program_that_cannot_start_is_not_a_failure(build, system, text, result):
    (build / "program").write_text(text)
    program = Program(system or f"linux-{host_platform().cpu}", describe(build / "program"))
    replace(read_manifest(build), program=program).write(build)
    assert str(run_program(build, open_build(build))).startswith(result)


@pytest.mark.parametrize(
    ("cuda", "sm", "arch"),
    [("13.0", 90, "9.0"), ("10.2", 90, "7.5+PTX"), ("12.4", None, "7.5+PTX"), ("11.8", 120, "9.0+PTX")],
)
def test_the_default_architecture(cuda, sm, arch):
    gpu = sm and LocalGpu("GPU", sm, (13, 0), None)
    assert str(default_arch(load_catalog().release(cuda), gpu)) == arch


@pytest.mark.parametrize(
    ("sm", "driver", "extra"),
    [(90, (13, 0), "cuda13"), (70, (13, 0), "cuda12"), (75, (12, 2), "cuda12"), (37, (11, 4), "cuda11")],
)
def test_cupy_follows_the_driver_and_the_gpu(sm, driver, extra):
    assert cupy_extra(LocalGpu("GPU", sm, driver, None)) == extra


def test_a_driver_older_than_every_cupy_is_refused():
    with pytest.raises(FailureError, match=r"implements CUDA 10\.2"):
        cupy_extra(LocalGpu("GPU", 75, (10, 2), None))


def test_msvc_gets_its_own_options():
    line = HostCompiler(("C:/VC/bin/CL.exe", "/W4"), "").command_line("kernels.cpp", "kernels.dll")
    assert {"/LD", "/GT", "/W4", "/Fekernels.dll"} <= set(line)
    assert not [word for word in line if word.startswith("-")]
