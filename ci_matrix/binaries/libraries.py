"""Which shared libraries belong to the driver, to CUDA and to PyTorch."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

DRIVER = ("cuda", "nvcuda", "nvml", "nvidia-*", "nvcuvid", "nvoptix", "nvapi", "nvEncodeAPI")
CUDA = (
    *("cudart", "cublas", "cublasLt", "nvblas", "cufft", "cufftw", "curand", "cusolver", "cusolverMg"),
    *("cusparse", "cusparseLt", "nvrtc", "nvrtc-builtins", "nvJitLink", "nvfatbin", "nvvm", "nvjpeg"),
    *("nppc", "nppi*", "npps", "nvToolsExt", "nvtx3interop", "cupti", "cufile", "cufile_rdma"),
    *("cudnn", "cudnn_*", "nccl", "cutensor", "cutensorMg", "cudss", "nvshmem_host"),
)
PYTORCH = (
    *("torch", "torch_cpu", "torch_cuda", "torch_cuda_linalg", "torch_python", "torch_global_deps"),
    *("torch_nvshmem", "c10", "c10_cuda", "caffe2_nvrtc", "shm"),
)


def file_patterns(names: Iterable[str], os: str) -> list[str]:
    """Wildcards for these libraries' files, such as libcudart.so.12 or cudart64_12.dll."""
    if os == "windows":
        endings = (".dll", "64.dll", "64_*.dll", "_[0-9]*.dll")
        return [f"{name.lower()}{ending}" for name in names for ending in endings]
    return [f"lib{name}.so*" for name in names]


def cuda_libraries(files: Iterable[str], os: str) -> list[str]:
    """Pick the files that come with the driver or with CUDA."""
    patterns = [pattern.lower() for pattern in file_patterns([*DRIVER, *CUDA], os)]
    picked = []
    for file in files:
        name = file.lower()
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            picked.append(file)
    return picked
