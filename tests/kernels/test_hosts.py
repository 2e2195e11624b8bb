"""The kernels as they are compiled for other processors, and cached."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.codegen import get_host_cpu_features

AVX2 = "+avx,+avx2,+fma,+bmi,+bmi2,+sse,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt"
PROBE = """
import numpy as np
from minrisk.decision.bayes import posteriors
from minrisk.kernels.compiler import on_compile
with on_compile(lambda: print("compiling")):
    print(posteriors(np.zeros((1, 2)), np.zeros(2)).tolist())
"""


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.skipif("+avx2" not in get_host_cpu_features(), reason="the host cannot run AVX2 code")
@pytest.mark.parametrize(("cpu", "features", "bits"), [("haswell", AVX2, 256), ("x86-64", "", 128)])
def test_vector_paths_on_narrower_registers(cpu, features, bits):
    host = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    shape = "from minrisk.kernels import tile; print(tile.REGISTER_BITS)"
    assert python("-c", shape, **host) == f"{bits}\n"
    tests = Path(__file__).parent, Path(__file__).parents[1] / "classifiers"
    chosen = "test_vector_paths.py or keslers_samples or kernel_ridge or condensing_keeps"
    options = "-q", "-p", "no:cacheprovider", "-k", chosen
    assert " passed" in python("-m", "pytest", *options, *tests, **host)


def test_the_second_run_compiles_nothing(tmp_path):
    assert python("-c", PROBE, NUMBA_CACHE_DIR=tmp_path) == "compiling\n[[0.5, 0.5]]\n"
    assert python("-c", PROBE, NUMBA_CACHE_DIR=tmp_path) == "[[0.5, 0.5]]\n"


def test_kernels_run_with_nowhere_to_cache(tmp_path):
    (tmp_path / "file").touch()
    nowhere = {
        "NUMBA_CACHE_DIR": tmp_path / "file" / "cache",
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    assert python("-c", PROBE, **nowhere) == "compiling\n[[0.5, 0.5]]\n"
