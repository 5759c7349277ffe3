"""What `init` makes of Make, Meson, Cargo and Python projects."""

import subprocess

import pytest

from tests.starter.conftest import KERNEL, needs_git

RULE = "\napp: a.cu\n\t$(NVCC) $(FLAGS) $< -o $@\n"
SETUPTOOLS = '[build-system]\nrequires = ["setuptools"]\n[project]\n'
CUDA_SETUP = "from setuptools import Extension\nExtension('x', ['a.cu'])"


@pytest.mark.parametrize(
    ("makefile", "script", "releases"),
    [
        ("NVCC = nvcc" + RULE, "make", "11.8 12.8 13.0"),
        ("NVCC = nvcc\nFLAGS = -std=c++20" + RULE, "make", "12.8 13.0"),
        ("NVCC = nvcc\nFLAGS = -O3 -arch=sm_60" + RULE, "make", "11.8 12.8"),
        ("NVCC = nvcc\nFLAGS = -O3 -arch=sm_20" + RULE, "make FLAGS='-O3 -arch=sm_75'", "11.8 12.8 13.0"),
        ("NVCC = nvcc\nSM ?= 60\nFLAGS = -arch=sm_$(SM)" + RULE, "make SM=75", "11.8 12.8 13.0"),
        (
            "NVCC = nvcc\nSM := $(shell nvidia-smi)\nFLAGS = -arch=sm_$(SM)" + RULE,
            "make SM=75",
            "11.8 12.8 13.0",
        ),
        (
            "TOP = /usr/local/cuda-11.2\nNVCC := ${TOP}/bin/nvcc" + RULE,
            'make TOP="$CUDA_PATH"',
            "11.8 12.8 13.0",
        ),
        ("CUDA_PATH ?= /usr/local/cuda\nNVCC = $(CUDA_PATH)/bin/nvcc" + RULE, "make", "11.8 12.8 13.0"),
        (
            "NVCC = nvcc\nGPU = 0\nifeq ($(GPU), 1)\nall: app\nelse\nall:\nendif" + RULE,
            "make GPU=1",
            "11.8 12.8 13.0",
        ),
        ("NVCC = nvcc\ncpu:\n\tcc b.c\ncuda: app" + RULE, "make cuda", "11.8 12.8 13.0"),
        ("NVCC = nvcc\nb.o:\n\tnvcc -c b.cu\nall: app" + RULE, "make all", "11.8 12.8 13.0"),
        ("NVCC = nvcc\nHOST = g++-7\nFLAGS = -ccbin $(HOST)" + RULE, 'make HOST="$CXX"', "11.8 12.8 13.0"),
        ("NVCC = nvcc\nFLAGS = -I$(CUDA_DIR)/include" + RULE, 'make CUDA_DIR="$CUDA_PATH"', "11.8 12.8 13.0"),
        (
            "NVCC = nvcc\nFLAGS = -I$(GPU_INC) -L$(GPU_LIB) $(GPU_OPTIONS) -I$(PNG_INC)" + RULE,
            'make GPU_INC="$CUDA_PATH/include" GPU_LIB="$CUDA_PATH/lib64"',
            "11.8 12.8 13.0",
        ),
        ("NVCC = nvcc\nrun: app\n\t./app" + RULE, "make app", "11.8 12.8 13.0"),
    ],
)
def test_make_is_called_so_that_it_compiles_cuda_with_the_jobs_toolkit(init, makefile, script, releases):
    started = init({"Makefile": makefile})
    assert (started.system, started.script, started.releases()) == ("make", script, releases.split())
    assert started.build.artifacts == ("app",)


@pytest.mark.parametrize(
    ("choice", "script"),
    [
        ("ifeq ($(strip $(KIND)),cuda)\nGOAL = app\nendif", "make KIND=cuda"),
        ('ifeq "GPU" "${KIND}"\nGOAL = app\nendif', "make KIND=GPU"),
        ("ifneq ($(filter $(KIND),hip nvidia),)\nGOAL = app\nendif", "make KIND=nvidia"),
        ("FOLDER = ./mk\ninclude $(FOLDER)/with_$(KIND).mk", "make KIND=NVCC"),
    ],
)
def test_a_variable_that_chooses_among_back_ends_is_set_to_cudas(init, choice, script):
    makefile = f"NVCC = nvcc\nKIND ?= GCC\n{choice}\nall: $(GOAL)" + RULE
    started = init({"Makefile": makefile, "mk/with_GCC.mk": "", "mk/with_NVCC.mk": "GOAL = app"})
    assert started.script == script


@pytest.mark.parametrize(
    "rules",
    [
        "SOURCES = $(shell find . -name '*.cu')\napp: $(SOURCES)\n\tnvcc $(FLAGS) $^ -o $@",
        ".SUFFIXES: .cu .o\napp: a.o\n\tg++ a.o -o $@\n.cu.o:\n\tnvcc $(FLAGS) -c $<",
        "ifneq ($(findstring gpu,cpu-gpu),)\napp: a.cu\n\tnvcc $(FLAGS) a.cu -o $@\nendif",
    ],
)
def test_make_is_followed_to_its_compile(init, rules):
    started = init({"Makefile": f"FLAGS = -std=c++20\n{rules}\n"})
    assert (started.script, started.releases()) == ("make", ["12.8", "13.0"])


def test_an_option_that_is_named_after_nvcc_is_no_compile(init):
    files = {
        "Makefile": "all:\n\tmeson setup out lib -Duse_nvcc=true",
        "lib/meson.build": "project('x', 'cuda')",
        "lib/b.cu": KERNEL,
    }
    assert init(files).system == "meson"


def test_make_is_followed_through_folders_includes_and_pattern_rules(init):
    files = {
        "Makefile": "export LIBS = -lcublas -lz\nall:\n\t$(MAKE) -C src\ncheck: all\n\tsrc/app",
        "src/Makefile": "include ../rules.mk\nSOURCES := $(wildcard *.cu)\napp: $(SOURCES:.cu=.o)\n"
        "\tg++ $^ -o $@ \\\n\t  $(LIBS)",
        "rules.mk": "ifdef DNN\nLIBS += -lcudnn\nendif\n%.o: %.cu\n\tnvcc -c $< -o $@",
        "src/b.cu": KERNEL,
    }
    build = (started := init(files)).build
    assert (build.components, build.packages, build.artifacts) == (("cublas",), ("zlib1g-dev",), ("src/app",))
    assert (started.script, started.tests) == ("make", [["make check"]])


def test_of_goals_for_several_generations_one_is_taken_that_every_release_builds(init):
    goals = "".join(f"{name}:\n\tnvcc -arch=sm_{sm} a.cu\n" for name, sm in [("old", 35), ("new", 75)])
    assert init({"Makefile": "help:\n\techo old or new\n" + goals}).script == "make new"


def test_make_is_followed_through_a_loop_over_folders(init):
    files = {
        "Makefile": 'all:\n\tfor d in one two; do $(MAKE) -C "$$d" || exit 1; done',
        **{f"{name}/Makefile": "NVCC = nvcc" + RULE for name in ("one", "two")},
    }
    started = init(files)
    assert (started.script, started.build.artifacts) == ("make", ("one/app", "two/app"))


@needs_git
@pytest.mark.parametrize(("tracked", "script"), [("app", "make --always-make"), ("a.cu", "make")])
def test_a_committed_program_does_not_keep_make_from_compiling(init, tmp_path, tracked, script):
    (tmp_path / tracked).touch()
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    subprocess.run(["git", "add", tracked], cwd=tmp_path, check=True)
    assert init({"Makefile": "NVCC = nvcc" + RULE, "app": b"old"}).script == script


def test_a_folder_that_no_rule_makes_is_made_and_only_finished_files_are_kept(init):
    makefile = "bin/app: a.cu\n\tnvcc -c a.cu -o obj/a.cuo\n\tnvcc obj/a.cuo -o $@"
    started = init({"Makefile": makefile})
    assert (started.script, started.build.artifacts) == ("mkdir -p obj bin\nmake", ("bin/app",))


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "app:\n\tnvcc -O3 -arch=OWN a.cu"},
        {"meson.build": "project('x', 'cuda')\na = ['-arch=OWN']"},
        {"Cargo.toml": "", "build.rs": 'Build::new().cuda(true).flag("-arch=OWN")'},
        {"setup.py": CUDA_SETUP + "\nflags = ['-arch=OWN']"},
        {"CMakeLists.txt": "project(x CUDA)\nadd_compile_options(-arch=OWN)\nadd_library(x a.cu)"},
    ],
    ids=lambda files: next(iter(files)),
)
@pytest.mark.parametrize("own", ["native", "sm_30"])
def test_an_architecture_that_suits_no_runner_is_overridden(init, files, own):
    started = init({name: text.replace("OWN", own) for name, text in files.items()})
    assert started.build.env == {"NVCC_APPEND_FLAGS": "-arch=sm_75"}
    assert started.releases() == ["11.8", "12.8", "13.0"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"Cargo.toml": "", "build.rs": 'run("nvidia-smi"); run("nvcc")'}, "it calls nvidia-smi"),
        ({"Cargo.toml": "", "build.rs": 'run("/opt/cuda/bin/nvcc")'}, "script names /opt/cuda/bin/nvcc"),
        ({"setup.py": CUDA_SETUP + "\nrun('/usr/local/cuda/bin/nvcc')"}, "setup.py names /usr/local/cuda"),
    ],
)
def test_what_only_the_authors_machine_has_is_named(init, files, words):
    assert words in init(files).notes


def test_a_compiler_of_one_version_gives_way_to_the_jobs(init):
    script = 'Build::new().cuda(true).flag("-ccbin=gcc-9"); if os == "windows" {}'
    started = init({"Cargo.toml": "", "build.rs": script, "README.md": "Needs CUDA 11.0 or later"})
    assert started.build.env == {"NVCC_APPEND_FLAGS": "-ccbin=g++"}
    assert (started.releases()[0], started.releases("windows")) == ("11.5", [])


def test_the_compiler_and_the_architecture_are_both_overridden(init):
    started = init({"Makefile": "app:\n\tnvcc -ccbin=g++-7 -arch=native a.cu"})
    assert started.build.env == {"NVCC_APPEND_FLAGS": "-arch=sm_75 -ccbin=g++"}


@pytest.mark.parametrize(
    ("source", "env"),
    [
        ("#define nvtxRangePop()\n#include <thrust/sort.h>", {"NVCC_APPEND_FLAGS": "-DCCCL_DISABLE_NVTX"}),
        (
            "#define nvtxMark(x)\n#include <cub/cub.cuh>\nint built_with = CUDART_VERSION;",
            {"NVCC_APPEND_FLAGS": "-DCCCL_DISABLE_NVTX"},
        ),
        ("#define nvtxRangePop()", {}),
        ("#define POP() nvtxRangePop()\n#include <thrust/sort.h>", {}),
    ],
)
def test_thrust_is_kept_from_declaring_what_the_project_has_replaced_with_macros(init, source, env):
    assert init({"Makefile": "NVCC = nvcc" + RULE, "a.cu": source}).build.env == env


@pytest.mark.parametrize(
    ("file", "more", "is_installed"),
    [
        ("CMakeLists.txt", "add_custom_target(w ALL COMMAND python setup.py bdist_wheel)", True),
        ("CMakeLists.txt", "add_custom_command(TARGET x POST_BUILD COMMAND python setup.py -q build)", True),
        ("CMakeLists.txt", "add_custom_target(w COMMAND python setup.py bdist_wheel)", False),
        ("CMakeLists.txt", "add_custom_target(w ALL COMMAND cp setup.py out)", False),
        ("CMakeLists.txt", "execute_process(COMMAND python setup.py build)", True),
        ("Makefile", "\tpython3 py/setup.py build_ext", True),
        ("Makefile", '\tpython3 "py/setup.py" develop', True),
        ("Makefile", "wheel:\n\tpython3 py/setup.py bdist_wheel", False),
    ],
)
def test_a_build_that_runs_a_setup_script_gets_setuptools(init, file, more, is_installed):
    starts = {"CMakeLists.txt": "project(x CUDA)\nadd_library(x a.cu)\n", "Makefile": "NVCC = nvcc" + RULE}
    started = init({file: starts[file] + more})
    assert started.script.startswith("python -m pip install setuptools wheel\n") == is_installed
    assert (started.build.python == "3.12") == is_installed


def test_a_package_that_would_download_its_wheel_is_made_to_compile(init):
    started = init({"setup.py": CUDA_SETUP + '\nforce = os.getenv("X_FORCE_BUILD", "FALSE") == "TRUE"'})
    assert started.build.env == {"X_FORCE_BUILD": "TRUE"}


def test_a_package_is_no_pytorch_extension_for_a_similar_name(init):
    assert init({"setup.py": CUDA_SETUP + "\ncompiler._cpp_extensions += ['.cu']"}).system == "setuptools"


def test_meson_gets_its_option_its_least_release_and_its_dependencies(init):
    files = {
        "meson.build": "project('x', 'cpp')\nif get_option('gpu').enabled()\n  subdir('gpu')\nendif",
        "meson_options.txt": "option('gpu', type: 'feature', value: 'disabled')",
        "gpu/meson.build": "add_languages('cuda')\n# dependency('mpi')\ndependency('zlib')\n"
        "dependency('gsl', required: false)\ntest('t', t)\n"
        "if windows\n  dependency('d3d12')\nendif\n"
        "dependency('cuda', version: '>=12.1', modules: ['cufft'])",
    }
    started = init(files)
    assert (started.system, started.releases()) == ("meson", ["12.1", "12.8", "13.0"])
    assert "-Dgpu=enabled" in started.script
    assert (started.build.components, started.build.packages) == (("cufft",), ("zlib1g-dev",))
    assert not started.build.stub_driver
    assert "d3d12" not in started.notes


@pytest.mark.parametrize(("options", "oldest"), [("", "12.8"), (", 'cuda_std=c++17'", "11.8")])
def test_meson_gives_nvcc_the_standard_of_cpp_unless_it_has_its_own(init, options, oldest):
    text = f"project('x', 'cpp', 'cuda', default_options: ['cpp_std=c++20'{options}])"
    assert init({"meson.build": text}).releases()[0] == oldest


@pytest.mark.parametrize(("more", "packages"), [({}, ("zlib1g-dev",)), ({"subprojects/zlib.wrap": ""}, ())])
def test_a_fallback_of_meson_counts_only_if_there_are_subprojects(init, more, packages):
    text = "project('x', 'cuda')\ndependency('zlib', fallback: ['zlib', 'zlib_dep'])"
    assert init({"meson.build": text, **more}).build.packages == packages


def test_the_programs_and_headers_that_meson_demands_are_installed_or_named(init):
    text = """
        project('x', 'cuda')
        find_program('nasm')
        find_program('bison', required: false)
        find_program('tools/embed.py')
        cc.check_header('png.h', required: true)
        have_tiff = cc.has_header('tiffio.h')
        if not cc.has_header('codec/loader.h')
          error('Install the codec')
        endif
    """
    started = init({"meson.build": text})
    assert started.build.packages == ("libpng-dev", "nasm")
    assert "what provides codec/loader.h, which" in started.notes


def test_the_crate_of_a_workspace_that_compiles_cuda_is_built_with_its_feature(init):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["cli", "kernels"]',
        "cli/Cargo.toml": '[package]\nname = "cli"',
        "kernels/Cargo.toml": '[package]\nname = "k"\n[features]\ncuda = []',
        "kernels/build.rs": 'cc::Build::new().cuda(true).file("b.cu"); "rustc-link-lib=curand";',
        "kernels/b.cu": KERNEL,
    }
    started = init(files)
    assert (started.system, started.build.steps[0].directory) == ("cargo", "kernels")
    assert (started.script.endswith("--features cuda"), started.build.components) == (True, ("curand",))


@pytest.mark.parametrize(
    ("wanted", "python"),
    [(">=3.9", "3.12"), (">= 3.13", "3.13"), (">=3.8,<3.12", "3.11"), ("==3.10.*", "3.10")],
)
def test_the_python_is_one_that_the_package_takes(init, wanted, python):
    started = init({"pyproject.toml": f'{SETUPTOOLS}requires-python = "{wanted}"', "setup.py": CUDA_SETUP})
    assert (started.system, started.builds["linux-cuda13.0"].python) == ("setuptools", python)


def test_scikit_build_core_gets_cmakes_option_and_its_tests_get_their_needs(init):
    pyproject = """
        [build-system]
        build-backend = "scikit_build_core.build"
        [project.optional-dependencies]
        testing = ["numpy>=2"]
        [tool.pytest.ini_options]
        markers = ["gpu: needs one"]
    """
    cmake = "if(SKBUILD AND WITH_CUDA)\nenable_language(CUDA)\npybind11_add_module(x a.cu)\nendif()"
    started = init({"pyproject.toml": pyproject, "CMakeLists.txt": cmake, "test/test_a.py": ""})
    assert (started.system, started.build.env) == ("scikit-build-core", {"CMAKE_ARGS": "-DWITH_CUDA=ON"})
    on_cpu, on_gpu = started.tests
    assert (on_cpu[-1], on_gpu[-1]) == ("ci-matrix job pytest test -m 'not gpu'", "ci-matrix job pytest test")
    assert "'numpy>=2'" in on_gpu[0]


def scikit_build(requirement, cmake=""):
    back_end = 'build-backend = "scikit_build_core.build"'
    return {
        "pyproject.toml": f'[build-system]\n{back_end}\nrequires = ["{requirement}"]',
        "CMakeLists.txt": f"project(x CUDA)\nadd_library(x a.cu)\n{cmake}",
    }


def test_an_architecture_that_cannot_follow_the_runner_is_said_to_be_fixed(init):
    files = scikit_build("ninja")
    default = "if(NOT CMAKE_CUDA_ARCHITECTURES)\nset(CMAKE_CUDA_ARCHITECTURES native)\nendif()\n"
    started = init(files | {"CMakeLists.txt": default + files["CMakeLists.txt"]})
    assert started.build.env == {"CMAKE_ARGS": "-DCMAKE_CUDA_ARCHITECTURES=75"}
    assert "ARCHITECTURES=75: it replaces the project's default list. Change it when" in started.notes
    assert "$CUDAARCHS" not in started.text


@pytest.mark.parametrize(("requirement", "is_asked"), [("Gpu.Vec >= 2", False), ("gpu", True), ("!", True)])
@pytest.mark.parametrize(
    ("cmake", "header"),
    [("", "gpu_vec/array.h"), ("", "pygpu_vec.cuh"), ("find_package(GPU_VEC REQUIRED)", "vector")],
)
def test_what_a_build_requirement_brings_is_not_asked_for(init, requirement, is_asked, cmake, header):
    started = init({**scikit_build(requirement, cmake), "a.cu": f"#include <{header}>"})
    assert ("what provides" in started.notes) == is_asked


@pytest.mark.parametrize(("requirement", "components"), [("pybind11", ("cufft",)), ("ninja", ())])
def test_an_optional_package_is_found_if_a_build_requirement_brings_it(init, requirement, components):
    cmake = "find_package(pybind11)\nif(pybind11_FOUND)\npybind11_add_module(b b.cu)\nendif()"
    started = init({**scikit_build(requirement, cmake), "b.cu": "#include <cufft.h>"})
    assert started.build.components == components


def test_the_tests_get_the_extra_that_setup_py_declares_for_them(init):
    extras = '\nsetup(extras_require={"docs": ["sphinx"], "tests": ["scipy"]})'
    started = init({"setup.py": CUDA_SETUP + extras, "tests/test_a.py": ""})
    assert started.tests[0][0] == "python -m pip install pytest scipy"


def test_with_no_extra_of_their_own_the_tests_get_pytests_plugins_from_another(init):
    pyproject = SETUPTOOLS + '[project.optional-dependencies]\ndev = ["ruff", "pytest-xdist"]'
    started = init({"pyproject.toml": pyproject, "setup.py": CUDA_SETUP, "tests/test_a.py": ""})
    assert started.tests[0][0] == "python -m pip install pytest pytest-xdist"


@pytest.mark.parametrize(
    ("names", "folder"),
    [
        ("python/tests/a_test.py a/b/tests/test_a.py", "python/tests"),
        ("python/tests/test_a.py tests/unit/tests/test_a.py", "tests"),
        ("x/__init__.py x/tests/test_a.py", None),
        ("plugin/pyproject.toml plugin/tests/test_a.py", None),
        ("plugin/setup.py plugin/python/tests/test_a.py", None),
        ("deps/module/.git deps/module/src/test/a_test.py", None),
        ("deps/copy/LICENSE deps/copy/src/test/a_test.py", None),
        ("LICENSE deps/copy/COPYING deps/copy/test/a_test.py src/python/tests/test_a.py", "src/python/tests"),
        ("python/tests/helpers.py", None),
    ],
)
def test_the_packages_tests_are_found_in_the_nearest_folder_of_theirs(init, names, folder):
    started = init({"setup.py": CUDA_SETUP, **dict.fromkeys(names.split(), "")})
    assert started.tests[0][-1:] == ([f"ci-matrix job pytest {folder}"] if folder else [])


def test_a_package_in_a_folder_becomes_a_wheel_with_what_its_setup_imports(init):
    started = init({"python/setup.py": f"import numpy\nfrom Cython.Build import cythonize\n{CUDA_SETUP}"})
    assert (started.build.wheel.folder, started.script) == ("python", "python -m pip install numpy cython")


def test_a_pure_python_package_does_not_hide_the_makefile_beside_it(init):
    assert init({"pyproject.toml": SETUPTOOLS, "Makefile": "NVCC = nvcc" + RULE}).system == "make"


def test_a_pytorch_extension_is_told_to_build_cuda_without_a_gpu_and_is_never_run(init, tmp_path):
    setup = """
        import os
        from torch.utils.cpp_extension import CUDAExtension
        open("ran", "w")
        if os.getenv("FORCE_CUDA") == "1":
            CUDAExtension("x", ["a.cu"])
    """
    started = init({"setup.py": setup})
    assert (started.system, started.build.env) == ("pytorch", {"FORCE_CUDA": "1"})
    assert "cusparse" in started.builds["linux-cuda13.0"].components
    assert not (tmp_path / "ran").exists()


def test_a_pytorch_extension_gets_our_architectures_in_case_its_own_do_not_apply(init):
    setup = """
        from torch.utils.cpp_extension import CUDAExtension
        CUDAExtension("x", ["a.cu"], extra_compile_args=["-arch=sm_80"] if ampere else [])
    """
    assert not init({"setup.py": setup}).build.project_chooses_archs


@pytest.mark.parametrize(
    ("wanted", "pairs"),
    [
        ("torch", {"11.8": "2.7.1", "12.8": "2.11.0", "13.0": "2.11.0"}),
        ("torch>=2.8,<2.10", {"12.8": "2.9.1", "13.0": "2.9.1"}),
        ("torch==2.5.1", {"11.8": "2.5.1", "12.4": "2.5.1"}),
    ],
)
def test_each_cuda_gets_a_pytorch_that_was_built_for_it(init, wanted, pairs):
    started = init({"pyproject.toml": f'[build-system]\nrequires = ["{wanted}"]', "setup.py": CUDA_SETUP})
    assert {build.cuda: build.torch for build in started.builds.values()} == pairs


@pytest.mark.parametrize(
    ("wanted", "argument", "newest"),
    [
        ("torch", "x.type()", ("12.4", "2.5.1")),
        ("torch", "at(CUDA_VERSION).type()", ("12.4", "2.5.1")),
        ("torch", "x.scalar_type()", ("13.0", "2.11.0")),
        ("torch", "x.type().scalarType()", ("13.0", "2.11.0")),
        ("torch>=2.8", "x.type()", ("13.0", "2.11.0")),
    ],
)
def test_an_extension_gets_a_pytorch_that_still_takes_its_dispatch(init, wanted, argument, newest):
    files = {
        "pyproject.toml": f'[build-system]\nrequires = ["{wanted}"]',
        "setup.py": CUDA_SETUP,
        "a.cu": f'AT_DISPATCH_FLOATING_TYPES(\n  {argument}, "f", [&] {{ g(y.type(), 1); }});',
    }
    build = init(files).build
    assert (build.cuda, build.torch) == newest


@pytest.mark.parametrize(("header", "is_named"), [("THC/THC.h", True), ("THC/THCAtomics.cuh", False)])
def test_a_header_that_pytorch_removed_is_named(init, header, is_named):
    setup = "from torch.utils.cpp_extension import CUDAExtension"
    started = init({"setup.py": setup, "a.cu": f"#include <{header}>"})
    assert ("which 1.11 removed" in started.notes) == is_named


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "a: a.cu\n\tnvcc a.cu -o a -lnvToolsExt"},
        {"meson.build": "project('a', 'cuda')\nexecutable('a', 'a.cu', link_args: ['-lnvToolsExt'])"},
    ],
)
def test_a_build_that_links_nvtoolsext_gets_it_and_no_release_without_it(init, files):
    started = init(files)
    assert started.releases() == ["11.8", "12.8"]
    assert "nvtx" in started.build.components


@pytest.mark.parametrize(("header", "is_named"), [("memory", True), ("cstdint", False)])
def test_a_source_that_leans_on_an_old_gcc_for_cstdint_is_named(init, header, is_named):
    files = {
        "Makefile": "a: a.cu\n\tnvcc a.cu -o a",
        "a.cu": '#include "a.h"\nstd::uint8_t byte;',
        "a.h": f"#include <{header}>",
    }
    assert ("a.cu uses types such as std::uint32_t without <cstdint>" in init(files).notes) == is_named
