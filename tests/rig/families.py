"""NVIDIA's libraries, and which of them a function or a soname belongs to."""
import re

# The family is the part of a soname between "lib" and ".so". The first pattern that fits a name wins.
PREFIXES = {
    "cudart": r"(__)?cuda[A-Z]",
    "cublasLt": r"cublasLt[A-Z]",
    "cublas": r"cublas[A-Z]",
    "cudnn": r"cudnn[A-Z]",
    "cufft": r"cufft[A-Z]",
    "cufile": r"cuFile[A-Z]",
    "cupti": r"cupti[A-Z]",
    "curand": r"curand[A-Z]",
    "cusolver": r"cusolver[A-Z]",
    "cusparseLt": r"cusparseLt[A-Z]",
    "cusparse": r"cusparse[A-Z]",
    "nccl": r"p?nccl[A-Z]",
    "nvJitLink": r"(__)?nvJitLink[A-Z]",
    "nvToolsExt": r"nvtx[A-Z]",
    "nvidia-ml": r"nvml[A-Z]",
    "nvrtc": r"nvrtc[A-Z]",
    "nvshmem_host": r"nvshmem[a-z]*_",
    "cuda": r"cu[A-Z]",
}
ANY_PREFIX = re.compile("|".join(f"(?P<family{n}>{prefix})" for n, prefix in enumerate(PREFIXES.values())))


def family_of_function(name):
    """Returns None for a function that is not NVIDIA's."""
    found = ANY_PREFIX.match(name)
    return list(PREFIXES)[int(found.lastgroup[len("family"):])] if found else None


def family_of_library(soname):
    """Returns None for a library that is not NVIDIA's."""
    family = soname.removeprefix("lib").partition(".so")[0]
    return family if family in PREFIXES else None
