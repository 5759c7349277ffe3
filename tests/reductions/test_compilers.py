"""Real compilers, old and new, compile the kernels. The oldest and the newest compile them all."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from ci_matrix.reductions.manifest import open_build
from ci_matrix.reductions.program import run_program
from ci_matrix.reductions.source import kernels_to_build, module_kernels, source_for
from ci_matrix.system.driver import find_gpu
from tests.support.cli import run_cli
from tests.support.wine import Wine, build_exe


def assert_has_every_kernel(folder, compiler, archs):
    manifest = open_build(folder)
    assert (manifest.compiler[: len(compiler)], manifest.archs) == (compiler, archs)
    for element, kernels in kernels_to_build(complete=manifest.complete).items():
        code = (folder / manifest.modules[element].file).read_bytes()
        names = {name.decode() for name in re.findall(rb"(?:\.entry |\.text\.)(\w+)", code)}
        assert names == {kernel.name for kernel in kernels}


@pytest.mark.parametrize(
    ("version", "root", "host", "arch"),
    [("11.8", ".", "g++-11", "3.5"), ("12.4", ".", "g++", "7.5"), ("13.0", "nvidia/cu13", "g++", "9.0")],
)
def test_nvcc(real_tool, tmp_path, version, root, host, arch):
    """Each has an architecture that takes other branches of the source."""
    real_tool("host-compilers")
    toolkit = {"CUDACXX": None, "CUDA_PATH": real_tool(f"nvcc-{version}") / root, "CUDAHOSTCXX": host}
    env = {**toolkit, "CUDAFLAGS": "-Werror all-warnings -Wno-deprecated-gpu-targets"}
    options = ["--arch", arch, *(["--all"] if version == "13.0" else [])]
    done = run_cli("kernels", "build", "--out", tmp_path / "my build", *options, env=env)
    assert done.returncode == 0, done.stderr
    assert_has_every_kernel(tmp_path / "my build", f"nvcc {version}", (arch,))
    assert ("That is a chosen" in done.stdout) == (version != "13.0")
    if version == "11.8":  # this copy has no static runtime
        assert "Host program: not run, as it was not linked" in done.stdout
    elif find_gpu() is None:
        result = run_program(tmp_path / "my build", open_build(tmp_path / "my build"))
        assert (result.status, "cudaErrorInsufficientDriver" in result.reason) == ("failed", True)


def test_nvrtc_10_2(real_tool, tmp_path):
    library = real_tool("nvrtc-10.2") / "libnvrtc.so.10.2"
    done = run_cli(
        "kernels",
        "build",
        "--out",
        tmp_path,
        "--nvrtc",
        library,
        "--arch=7.5",
        "--arch=3.0",
        "--all",
        "--json",
    )
    assert json.loads(done.stdout)["ok"], done.stderr
    assert json.loads(done.stdout)["program"] == {
        "linked": False,
        "reason": "NVRTC cannot link a host program",
    }
    assert_has_every_kernel(tmp_path, "NVRTC 10.2", ("30-virtual",))


def test_the_windows_nvrtc_11_8(real_tool, tmp_path):
    wine = Wine(real_tool("wine"))
    done = wine.cli("kernels", "build", "--out", tmp_path, "--nvrtc", wine.nvrtc_11_8, "--arch", "8.6")
    assert done.returncode == 0, done.stderr
    assert_has_every_kernel(tmp_path, "NVRTC 11.8", ("86-virtual",))


def test_a_build_that_fails_says_why_and_leaves_the_folder_alone(real_tool, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    env = {"CUDACXX": real_tool("nvcc-11.8") / "bin" / "nvcc", "CUDAHOSTCXX": "g++-12"}
    for arch, code, message in (
        ("7.5", 1, "unsupported GNU version"),
        ("12.0", 2, "cannot compile for 12.0"),
    ):
        done = run_cli("kernels", "build", "--out", tmp_path, "--arch", arch, env=env)
        assert (done.returncode, message in done.stderr) == (code, True), done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_the_suite_passes_with_clang_under_address_sanitizer(real_tool):
    real_tool("host-compilers")
    asking = [shutil.which("clang++"), "-print-file-name=libclang_rt.asan-x86_64.so"]
    runtime = subprocess.run(asking, capture_output=True, text=True, check=True).stdout.strip()
    compiler = "env -u LD_PRELOAD clang++ -fsanitize=address -shared-libasan"
    env = {"CXX": compiler, "LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0"}
    done = run_cli("kernels", "test", "--device", "cpu", "--json", env=env)
    result = json.loads(done.stdout)
    assert result["ok"], done.stderr
    assert "clang" in result["compiler"]


def test_the_cpu_back_end_runs_on_windows_fibers(real_tool, tmp_path):
    """No compiler for Windows runs under Wine, so mingw builds the module here with the Windows options."""
    wine, _ = Wine(real_tool("wine")), real_tool("mingw")
    script = "from ci_matrix.reductions import host_compiler; print(*host_compiler._GNU_OPTIONS)"
    options = wine.python("-c", script).stdout.split()
    (tmp_path / "f16.cpp").write_text(source_for(module_kernels("f16")))
    subprocess.run(["x86_64-w64-mingw32-g++", *options, "f16.cpp", "-o", "f16.dll"], cwd=tmp_path, check=True)
    compiler = build_exe(Path(__file__).parent / "data" / "compiler.c", tmp_path / "my tools" / "g++.exe")
    selection = "test_kernel and float16 and not (any or all or paths or bfloat)"
    env = {"CXX": compiler, "CROSS_COMPILED": tmp_path / "f16.dll"}
    done = wine.cli("kernels", "test", "--device", "cpu", "-k", selection, "--json", env=env)
    result = json.loads(done.stdout)
    assert (result["ok"], result.get("passed")) == (True, 53), done.stderr
