import os
import shutil
import subprocess
import sys
from pathlib import Path

import ampverify
from ampverify.kernels import compile as compile_module
from ampverify.kernels.vectors import scale_and_pad

KERNEL_SOURCE = """
from package.compile import kernel
{imports}

@kernel
def compute():
    return {expression}
"""


def test_kernel_cache_is_outside_the_installation():
    assert not Path(scale_and_pad.stats.cache_path).is_relative_to(Path(ampverify.__file__).parent)


def test_kernel_is_recompiled_only_after_an_inlined_file_changes(tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    shutil.copy(compile_module.__file__, package)
    outer_source = KERNEL_SOURCE.format(
        imports="from package.inner import compute as compute_inner", expression="compute_inner()"
    )
    (package / "outer.py").write_text(outer_source)
    program = "from package.outer import compute; print(compute(), len(compute.stats.cache_hits))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run_with_inner_value(value):
        (package / "inner.py").write_text(KERNEL_SOURCE.format(imports="", expression=value))
        argv = [sys.executable, "-B", "-c", program]
        output = subprocess.check_output(argv, cwd=tmp_path, env=environment)
        return tuple(map(int, output.split()))

    # Each pair is the kernel's result and its number of cache hits.
    assert [run_with_inner_value(value) for value in (1, 1, 2)] == [(1, 0), (1, 1), (2, 0)]
