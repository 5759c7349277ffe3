"""What `init` makes of CMake projects."""

import json

import pytest

from tests.starter.conftest import KERNEL

HEAD = "cmake_minimum_required(VERSION 3.20)\nproject(x LANGUAGES CXX CUDA)\n"
TARGET = "\nadd_library(x a.cu)\n"
USUAL = ["11.8", "12.8", "13.0"]
DEPENDENT = 'cmake_dependent_option(B "" ON A OFF)\nif(B)\nset(CMAKE_CUDA_STANDARD 20)\nendif()'


def cmake(lines="", after=""):
    return {"CMakeLists.txt": HEAD + lines + TARGET + after}


def test_a_project_that_states_nothing_gets_a_marked_guess_and_no_windows(init):
    started = init(cmake())
    assert (started.system, started.releases(), started.releases("windows")) == ("cmake", USUAL, [])
    assert "guess: CUDA 11.8" in started.notes
    assert "# guess: CUDA 11.8" in started.text
    assert started.tests == [[]]  # No test on a CPU would run anything of the project's.


@pytest.mark.parametrize(
    ("lines", "releases"),
    [
        ("set(CMAKE_CXX_STANDARD 17)\nfind_package(CUDAToolkit 10.1 REQUIRED)", ["11.0", "12.8", "13.0"]),
        ("set(CMAKE_CXX_STANDARD 20)", ["12.8", "13.0"]),
        ("set(CMAKE_CXX_STANDARD 20)\nset(CMAKE_CUDA_STANDARD 17)", USUAL),
        ("# set(CMAKE_CUDA_STANDARD 20)\n#[[\nset(CMAKE_CUDA_STANDARD 20)\n]]", USUAL),
        ("if(APPLE)\nset(CMAKE_CUDA_STANDARD 20)\nendif()", USUAL),
        ("add_library(i INTERFACE)\ntarget_compile_features(i INTERFACE cuda_std_20)", ["12.8", "13.0"]),
        ("set(LEAST 12.2)\nFIND_PACKAGE(CUDAToolkit ${LEAST} REQUIRED)", ["12.2", "12.8", "13.0"]),
        ("find_package(CUDAToolkit 12.4 EXACT REQUIRED)", ["12.4"]),
        ("find_package(CUDAToolkit 13.1 REQUIRED)", ["13.1"]),
        (
            'if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS "12.9")\nmessage(FATAL_ERROR old)\nendif()',
            ["12.9", "13.0"],
        ),
        ("if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.9)\nmessage(WARNING old)\nendif()", USUAL),
        ("if(NOT CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)\nmessage(FATAL_ERROR new)\nendif()", USUAL[:2]),
        ("set(CMAKE_CUDA_ARCHITECTURES 60 70)", USUAL[:2]),
        ("set(CMAKE_CUDA_ARCHITECTURES 120)", USUAL[1:]),
        ('string(APPEND CMAKE_CUDA_FLAGS " -gencode arch=compute_35,code=sm_35")', ["11.8"]),
        ("find_library(Z z)\nif(NOT Z)\nmessage(FATAL_ERROR undecided)\nendif()", USUAL),
        ("link_libraries(CUDA::nvJitLink)", USUAL[1:]),
        ("foreach(n RANGE 20)\nset(CMAKE_CUDA_STANDARD ${n})\nendforeach()", USUAL[1:]),
        ("foreach(n RANGE 11 21 3)\nset(CMAKE_CUDA_STANDARD ${n})\nendforeach()", USUAL[1:]),
        (f"set(A ON)\n{DEPENDENT}", USUAL[1:]),
        (f"set(A OFF)\n{DEPENDENT}", USUAL),
        (
            'function(f first)\ncmake_parse_arguments(PARSE_ARGV 1 ARG "" STD "")\n'
            "set(CMAKE_CUDA_STANDARD ${ARG_STD} PARENT_SCOPE)\nendfunction()\nf(x STD 20)",
            USUAL[1:],
        ),
    ],
)
def test_the_releases_are_those_that_the_project_allows(init, lines, releases):
    assert init(cmake(lines)).releases() == releases


@pytest.mark.parametrize(("demand", "is_asked"), [("REQUIRED", True), ("QUIET", False)])
def test_a_module_that_pkg_config_must_find_is_asked_for(init, demand, is_asked):
    started = init(cmake(f"pkg_check_modules(RARE {demand} rare-module>=2)"))
    assert ("what provides rare-module," in started.notes) == is_asked


@pytest.mark.parametrize(
    ("declaration", "condition", "option"),
    [
        ('option(X_CUDA_DEBUG "" OFF)\noption(X_WITH_CUDA "Use it" OFF)', "X_WITH_CUDA", "-DX_WITH_CUDA=ON"),
        ('set(GPU OFF CACHE BOOL "")', "GPU AND NOT APPLE", "-DGPU=ON"),
        ("", "USE_CUDA", "-DUSE_CUDA=ON"),
        ('set(BACKEND cpu CACHE STRING "")', 'BACKEND STREQUAL "cuda"', "-DBACKEND=cuda"),
    ],
)
def test_the_option_that_turns_cuda_on_is_found_through_modules_and_folders(
    init, declaration, condition, option
):
    files = {
        "CMakeLists.txt": "project(x CXX)\nlist(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)\n"
        f"include(Options)\nif({condition})\nadd_subdirectory(gpu)\nendif()",
        "cmake/Options.cmake": declaration,
        "gpu/CMakeLists.txt": "enable_language(CUDA)\nfind_package(CUDAToolkit 12.9 REQUIRED)\n"
        "file(GLOB_RECURSE all *.cu)\nadd_library(gpu ${all})",
        "gpu/deep/b.cu": KERNEL,
    }
    started = init(files)
    assert started.script.splitlines()[0].endswith(f"Release {option}")
    assert f"# guess: {option}" in started.text
    assert started.releases() == ["12.9", "13.0"]


def test_required_options_are_supplied_one_error_after_another(init):
    text = """
        project(x CXX)
        function(demand name why)
          if(NOT DEFINED ${name})
            message(FATAL_ERROR "${name} is not set: ${why}")
          endif()
        endfunction()
        macro(load model)
          include(models/${model}.cmake)
        endmacro()
        demand(MODEL "which one to build")
        set(models serial cuda)
        if(NOT MODEL IN_LIST models)
          message(FATAL_ERROR "no such model")
        endif()
        load(${MODEL})
    """
    model = 'demand(GPU_ARCH "such as sm_70")\nenable_language(CUDA)\nadd_executable(x a.cu)'
    assert (
        "-DMODEL=cuda -DGPU_ARCH=sm_75" in init({"CMakeLists.txt": text, "models/cuda.cmake": model}).script
    )


def test_an_error_that_cannot_be_answered_is_named(init):
    started = init(cmake('if(NOT MESH_DIR)\nmessage(FATAL_ERROR "Set MESH_DIR\n")\nendif()'))
    assert (
        "unknown: how to get past this, which stops every release: CMakeLists.txt:4: Set MESH_DIR"
        in started.notes
    )


def test_a_default_of_native_gives_way_to_the_jobs_architectures(init):
    default = "if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)\nset(CMAKE_CUDA_ARCHITECTURES native)\nendif()\n"
    assert (
        '-DCMAKE_CUDA_ARCHITECTURES="$CUDAARCHS"' in init({"CMakeLists.txt": default + HEAD + TARGET}).script
    )


def test_what_only_pip_would_supply_is_named_in_a_plain_cmake_build(init):
    started = init(cmake("find_package(Torch REQUIRED)\nfind_package(nanobind REQUIRED)"))
    assert "what provides Torch, nanobind" in started.notes


@pytest.mark.parametrize(
    ("more", "packages"),
    [
        ({}, ("pybind11-dev",)),
        ({"extern/pybind11/pybind11.h": ""}, ()),
        ({"pyproject.toml": '[build-system]\nbuild-backend = "scikit_build_core.build"'}, ()),
    ],
)
def test_pybind11_is_installed_unless_the_project_or_pip_supplies_it(init, more, packages):
    started = init({**cmake(), "a.cu": "#include <pybind11/pybind11.h>", **more})
    assert started.build.packages == packages


@pytest.mark.parametrize(("pattern", "is_named"), [("*.cu", True), ("src/*.cu", False), ("*.h", False)])
def test_a_glob_that_reaches_into_the_build_folder_is_named(init, pattern, is_named):
    started = init(cmake(f"file(GLOB_RECURSE all {pattern})", "add_executable(app ${all})"))
    assert ("CMake's own sources in build/ci" in started.notes) == is_named


@pytest.mark.parametrize(
    "use",
    [
        "add_custom_target(format clang-format -i ${all})",
        "list(FILTER all EXCLUDE REGEX CMakeFiles)\nadd_executable(app ${all})",
    ],
)
def test_such_a_glob_is_harmless_if_cmakes_own_sources_are_not_compiled(init, use):
    assert "CMake's own sources" not in init(cmake("file(GLOB_RECURSE all *.cu)", use)).notes


@pytest.mark.parametrize(("pattern", "newest"), [("*.h", "13.0"), ("*.cpp", "12.8")])
def test_a_source_that_is_not_compiled_counts_only_if_some_sources_are_unknown(init, pattern, newest):
    files = cmake(
        f"file(GLOB written ${{CMAKE_BINARY_DIR}}/{pattern})", "target_sources(x PRIVATE ${written})"
    )
    assert init({**files, "unbuilt.cu": "cudaThreadSynchronize();"}).releases()[-1] == newest


@pytest.mark.parametrize("language", ["C", "CXX", "CUDA"])
def test_what_depends_on_the_compilers_features_may_be_built(init, language):
    lines = f"if(some_feature IN_LIST CMAKE_{language}_COMPILE_FEATURES)\nadd_library(y b.cu)\nendif()"
    started = init({**cmake(lines), "b.cu": "#include <cufft.h>"})
    assert started.build.components == ("cufft",)
    assert "leave out" not in started.notes


def test_a_package_is_known_by_the_folder_of_its_headers(init):
    started = init({**cmake(), "a.cu": "#include <fmt/format.h>"})
    assert started.build.packages == ("libfmt-dev",)
    assert "what provides" not in started.notes


def test_ctest_starts_in_each_topmost_folder_that_enables_testing_and_has_tests(init):
    tested = "enable_testing()\nadd_test(NAME t COMMAND t)\n"
    files = {
        "unit tests/CMakeLists.txt": tested + "add_subdirectory(deep)",
        "unit tests/deep/CMakeLists.txt": tested,
        "more/CMakeLists.txt": tested + "set_tests_properties(t PROPERTIES LABELS cpu)",
        "none/CMakeLists.txt": "enable_testing()",
    }
    lines = 'add_subdirectory("unit tests")\nadd_subdirectory(more moved)\nadd_subdirectory(none)'
    on_cpu, on_gpu = init(cmake(lines) | files).tests
    assert on_cpu == ["ci-matrix job ctest build/ci/moved -C Release --label-regex cpu"]
    assert on_gpu == [
        "ci-matrix job ctest build/ci/moved -C Release",
        "ci-matrix job ctest 'build/ci/unit tests' -C Release",
    ]


def test_unlabelled_tests_run_on_pull_requests_if_their_programs_link_no_cuda(init):
    lines = """
        enable_testing()
        add_library(parser parser.cpp)
        add_library(x::parser ALIAS parser)
        add_library(wrapper wrapper.cpp)
        target_link_libraries(wrapper PRIVATE x)
        foreach(library x::parser Threads::Threads wrapper CUDA::cudart rare)
          string(REPLACE "::" "_" name "uses_${library}")
          add_executable(${name} main.cpp)
          target_link_libraries(${name} PRIVATE ${library})
          add_test(NAME ${name} COMMAND $<TARGET_FILE:${name}>)
        endforeach()
        add_test(NAME script COMMAND sh run.sh)
    """
    on_cpu, on_gpu = init(cmake(after=lines)).tests
    assert on_cpu == [f"{on_gpu[0]} --tests-regex '^(uses_x_parser|uses_Threads_Threads)$'"]


def test_the_libraries_of_the_older_find_cuda_are_components(init):
    links = "target_link_libraries(x ${CUDA_curand_LIBRARY})\ncuda_add_cufft_to_target(x)"
    assert init(cmake("find_package(CUDA REQUIRED)", links)).build.components == ("cufft", "curand")


def test_native_that_no_option_overrides_gets_past_cmake_and_is_replaced_for_nvcc(init):
    started = init(cmake("set(CMAKE_CUDA_ARCHITECTURES native)"))
    assert '-DCMAKE_CUDA_ARCHITECTURES_NATIVE="$CUDAARCHS"' in started.script
    assert started.build.env == {"NVCC_APPEND_FLAGS": "-arch=sm_75"}


@pytest.mark.parametrize("versions", ["12.0...<13", "13.1"])
def test_a_project_that_refuses_cuda_13_0_is_read_to_its_end(init, versions):
    after = "target_link_libraries(x CUDA::cufft)\nenable_testing()\nadd_test(NAME t COMMAND t)"
    started = init(cmake(f"find_package(CUDAToolkit {versions} REQUIRED)", after))
    assert started.build.components == ("cufft",)
    assert started.tests == [["ci-matrix job ctest build/ci"]]
    assert "none was seen" not in started.notes


@pytest.mark.parametrize(("arch", "gpu"), [(52, "M60"), (61, "P4"), (80, "A100"), (120, "RTX 5090")])
def test_the_gpu_is_one_that_loads_the_projects_architecture(init, arch, gpu):
    started = init(cmake(after=f"set_property(TARGET x PROPERTY CUDA_ARCHITECTURES {arch}-real)"))
    assert started.build.tests[0].runner.gpu == gpu
    assert f"# guess: the tests' GPU is the {gpu}" in started.text


def test_flags_of_the_older_find_cuda_that_suit_no_runner_are_named(init):
    lines = """
        set(CUDA_NVCC_FLAGS -ccbin /usr/bin/gcc-6)
        cuda_add_executable(x a.cu OPTIONS -arch=compute_35 -code=sm_35)
    """
    started = init({"CMakeLists.txt": f"find_package(CUDA)\n{lines}"})
    assert started.releases() == ["11.8"]
    assert "may replace /usr/bin/gcc-6" in started.notes
    assert "unknown: which GPU can test it" in started.notes


@pytest.mark.parametrize(
    ("lines", "kernel", "option"),
    [
        ('set(SM 35 CACHE STRING "")\nadd_compile_options(-arch=sm_${SM})', KERNEL, "-DSM=75"),
        ('set(ARCH sm_35 CACHE STRING "")\nadd_compile_options(-arch=${ARCH})', KERNEL, "-DARCH=sm_75"),
        (
            "add_compile_options(-arch=sm_${CMAKE_CUDA_ARCHITECTURES})",  # It cannot take "80-real".
            'asm("cp.async.cg");',
            "-DCMAKE_CUDA_ARCHITECTURES=80",
        ),
    ],
)
def test_a_project_that_pastes_one_architecture_into_its_flags_is_given_one(init, lines, kernel, option):
    started = init({**cmake(lines), "a.cu": kernel})
    assert started.script.splitlines()[0].endswith(option)
    assert started.releases() == USUAL


def test_of_options_for_each_architecture_an_outdated_one_is_exchanged(init):
    lines = "".join(
        f'option(X_SM{sm} "" {default})\nif(X_SM{sm})\nadd_compile_options(-arch=sm_{sm})\nendif()\n'
        for sm, default in [(35, "ON"), (60, "OFF"), (75, "OFF")]
    )
    started = init(cmake(lines))
    assert started.script.splitlines()[0].endswith("-DX_SM35=OFF -DX_SM75=ON")
    assert started.releases() == USUAL


def test_an_optional_package_is_installed_only_if_the_build_cannot_do_without(init):
    lines = """
        find_package(MPI)
        if(MPI_FOUND)
          add_executable(many many.cu)
        endif()
        find_package(NCCL)
        if(NCCL_FOUND)
          link_libraries(nccl)
        endif()
        find_package(ZLIB)
        if(NOT ZLIB_FOUND)
          message(FATAL_ERROR "no zlib")
        endif()
    """
    started = init({**cmake(lines), "many.cu": "#include <mpi.h>"})
    assert (started.build.packages, started.build.components) == (("zlib1g-dev",), ())
    assert "of its 2 .cu files, the steps leave out many.cu" in started.notes


def test_a_library_of_headers_builds_its_examples(init):
    text = HEAD + 'option(X_EXAMPLES "" OFF)\nif(X_EXAMPLES)\nadd_executable(e a.cu)\nendif()'
    assert "-DX_EXAMPLES=ON" in init({"CMakeLists.txt": text}).script


def test_components_and_packages_come_from_what_is_built(init):
    lines = """
        find_package(Boost REQUIRED COMPONENTS program_options)
        find_package(OpenSSL REQUIRED)
        find_package(Doxygen)
        find_package(Rare REQUIRED)
        if(MULTINODE)
          find_package(MPI REQUIRED)
        endif()
        link_libraries(CUDA::cupti)
    """
    files = {
        **cmake(lines),
        "a.cu": '#include "inc/b.h"\n// #include <cufft.h>\n#ifdef WITH_DNN\n#include <cudnn.h>\n#endif',
        "inc/b.h": "#ifndef B\n#define B\n#include <nvml.h>\n#include <zlib.h>\n#endif",
        "unbuilt.cu": "#include <cusparse.h>",
    }
    started = init(files)
    assert started.build.components == ("cupti", "nvml")
    assert started.build.packages == (
        "libboost-dev",
        "libboost-program-options-dev",
        "libssl-dev",
        "zlib1g-dev",
    )
    assert "unknown: what provides Rare," in started.notes


def test_a_header_that_nothing_provides_is_named(init):
    includes = ["stdio.h", "vector", "helper_cuda.h", "config.h", "theirs.h", "written.h"]
    files = {
        "a.cu": "".join(f"#include <{name}>\n" for name in includes),
        "config.h.in": "",
        "extern/theirs.h": "",
    }
    assert (
        "unknown: what provides helper_cuda.h, which"
        in init({**cmake("file(WRITE written.h x)"), **files}).notes
    )


@pytest.mark.parametrize(
    ("cached", "words"),
    [('CACHE PATH ""', "guess: -DCMAKE_CUDA_COMPILER=$CUDACXX"), ("", "unknown: how to make it take")],
)
def test_the_projects_own_path_to_nvcc_is_replaced_or_named(init, cached, words):
    text = f"set(CMAKE_CUDA_COMPILER /usr/local/cuda-11.1/bin/nvcc {cached})\n" + HEAD + TARGET
    assert words in init({"CMakeLists.txt": text}).notes


def test_tests_that_link_the_driver_get_its_stub(init):
    lines = "enable_testing()\nadd_test(t t)\nlink_libraries(CUDA::cuda_driver)"
    assert init(cmake(lines)).build.stub_driver


def test_the_preset_for_ci_is_used_with_the_jobs_compiler_and_architectures(init):
    variables = {"USE_CUDA": True, "CMAKE_CUDA_COMPILER": "/opt/nvcc", "CMAKE_CUDA_ARCHITECTURES": "all"}
    for_windows = {"type": "equals", "lhs": "${hostSystemName}", "rhs": "Windows"}
    presets = [
        {"name": "base", "hidden": True, "generator": "Ninja", "cacheVariables": variables},
        {"name": "ci-desktop", "inherits": "base", "condition": for_windows},
        {"name": "ci-cpu"},
        {"name": "dev", "inherits": "base"},
        {"name": "ci", "inherits": ["base"]},
    ]
    files = {
        "CMakeLists.txt": "project(x CXX)\nif(USE_CUDA)\nenable_language(CUDA)" + TARGET + "endif()",
        "CMakePresets.json": json.dumps({"version": 3, "configurePresets": presets}),
    }
    configure = init(files).script.splitlines()[0]
    assert configure.startswith("cmake --preset ci -B build/ci")
    assert '-DCMAKE_CUDA_ARCHITECTURES="$CUDAARCHS" -DCMAKE_CUDA_COMPILER="$CUDACXX"' in configure


@pytest.mark.parametrize(
    ("labels", "on_cpu"),
    [
        ('set_tests_properties(b PROPERTIES TIMEOUT 9 LABELS "unit;GPU")', "--label-exclude GPU"),
        ("set_property(TEST a APPEND PROPERTY LABELS cpu)", "--label-regex cpu"),
        ("set_tests_properties(a b PROPERTIES LABELS gpu)", None),
        ("set_tests_properties(b PROPERTIES LABELS unit)", None),
    ],
)
def test_pull_requests_run_the_tests_that_need_no_gpu_or_init_says_that_they_run_none(init, labels, on_cpu):
    started = init(cmake(f"enable_testing()\nadd_test(NAME a COMMAND a)\nadd_test(b b)\n{labels}"))
    ctest = "ci-matrix job ctest build/ci"
    assert started.tests == ([[f"{ctest} {on_cpu}"], [ctest]] if on_cpu else [[ctest]])
    assert ("requests run none" in started.notes) == (on_cpu is None)


@pytest.mark.parametrize("needs", ["", "find_package(Rare REQUIRED)"])
def test_tests_that_are_off_are_turned_on_unless_they_need_more(init, needs):
    started = init(
        cmake(f'option(X_TESTS "" OFF)\nif(X_TESTS)\n{needs}\ninclude(CTest)\nadd_test(a a)\nendif()')
    )
    assert ("-DX_TESTS=ON" in started.script) == (not needs)
    assert "-DX_TESTS=ON" in started.notes


@pytest.mark.parametrize(
    ("files", "has_windows"),
    [
        (cmake("if(MSVC)\nadd_compile_options(/W4)\nendif()"), True),
        ({**cmake(), ".github/workflows/ci.yml": "runs-on: windows-2022"}, True),
        ({**cmake(), ".github/workflows/ci.yml": "  # runs-on: windows-2022"}, False),
        (cmake('if(WIN32)\nmessage(FATAL_ERROR "Linux only")\nendif()'), False),
        (cmake("if(MSVC)\nendif()\nlink_libraries(nccl)"), False),
    ],
)
def test_windows_is_proposed_where_the_project_shows_that_it_builds_there(init, files, has_windows):
    assert init(files).releases("windows") == (USUAL if has_windows else [])


@pytest.mark.parametrize(
    ("version", "words"),
    [("3.30", 'pip install "cmake>=3.30.0"'), ("2.8", "-DCMAKE_POLICY_VERSION_MINIMUM=3.5")],
)
def test_a_very_new_or_very_old_cmake_is_provided_for(init, version, words):
    started = init({"CMakeLists.txt": HEAD.replace("3.20", version) + TARGET})
    assert words in started.script
    assert "linux-cuda13.0" in started.builds


@pytest.mark.parametrize("file", ["a.cu", "not_compiled/host.cpp"])
@pytest.mark.parametrize(("header", "is_installed"), [("thrust/sort.h", True), ("vector", False)])
def test_a_project_with_thrust_gets_a_cmake_that_finds_it_in_cuda_13(init, file, header, is_installed):
    started = init({"CMakeLists.txt": HEAD + TARGET, file: f"#include <{header}>"})
    assert ('pip install "cmake>=3.31.9,<4"' in started.script) == is_installed
    assert started.releases() == USUAL


def test_thrust_does_not_hold_back_the_newer_cmake_that_a_project_demands(init):
    files = {"CMakeLists.txt": HEAD.replace("3.20", "4.1") + TARGET, "a.cu": "#include <thrust/sort.h>"}
    assert init(files).script.count("pip install") == 1


@pytest.mark.parametrize(
    ("lines", "newest"),
    [
        ("link_libraries(CUDA::nvToolsExt)", "12.8"),
        ("link_libraries(-lnvToolsExt)", "12.8"),
        ("link_libraries(CUDA::nvtx3)", "13.0"),
        ("if(CUDAToolkit_VERSION VERSION_LESS 12.9)\nlink_libraries(CUDA::nvToolsExt)\nendif()", "13.0"),
        (
            "if(TARGET CUDA::nvtx3)\nlink_libraries(CUDA::nvtx3)\n"
            "else()\nlink_libraries(nvToolsExt)\nendif()",
            "13.0",
        ),
    ],
)
def test_a_project_that_links_nvtoolsext_gets_releases_that_have_it(init, lines, newest):
    started = init({"CMakeLists.txt": f"{HEAD}find_package(CUDAToolkit)\n{lines}\n{TARGET}"})
    assert started.releases()[-1] == newest


@pytest.mark.parametrize(
    ("default", "option", "newest"),
    [
        ('"8.6+PTX"', None, "13.0"),
        ('"5.3;7.5"', None, "12.8"),
        ("Auto", None, "12.8"),
        ('"5.3 7.5" CACHE STRING ""', "-DGPU_ARCHS=7.5", "13.0"),
    ],
)
def test_the_architectures_that_find_cuda_selects_are_followed(init, default, option, newest):
    text = f"""
        project(x)
        find_package(CUDA REQUIRED)
        set(GPU_ARCHS {default})
        cuda_select_nvcc_arch_flags(flags ${{GPU_ARCHS}})
        list(APPEND CUDA_NVCC_FLAGS ${{flags}})
        cuda_add_library(x a.cu)
    """
    started = init({"CMakeLists.txt": text})
    assert started.releases()[-1] == newest
    assert [word for word in started.script.split() if "GPU_ARCHS" in word] == ([option] if option else [])
