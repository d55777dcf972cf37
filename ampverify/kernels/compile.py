"""The compiler settings that every kernel shares."""

import contextlib
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import cast

import numba
import platformdirs

_DIGEST_LENGTH = 16  # hexadecimal digits: collisions are negligible and Windows paths stay short


@cache
def _hash_kernel_sources() -> str:
    """Return a digest of every source file in this package."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:_DIGEST_LENGTH]


def kernel[Kernel: Callable[..., object]](function: Kernel) -> Kernel:
    """Compile `function` on first use, release the GIL in it, and cache its machine code.

    Sums may be reordered and fused, which lets them vectorise. NaN and infinity still propagate.

    numba invalidates a cache entry only when the function's own file changes, but kernels inline
    code from other files. The cache directory is therefore named after all kernel sources.
    """
    compiled = numba.njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")(
        function
    )
    # numba reads these settings only in enable_caching, so they are restored for other packages.
    config = numba.config
    original_settings = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
    cache_root = config.CACHE_DIR or platformdirs.user_cache_dir("ampverify")
    config.CACHE_DIR = str(Path(cache_root, _hash_kernel_sources()))
    config.CACHE_LOCATOR_CLASSES = "UserProvidedCacheLocator"  # the others ignore CACHE_DIR
    with contextlib.suppress(RuntimeError):  # the directory is read-only, so each run compiles
        compiled.enable_caching()
    config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = original_settings
    return cast(Kernel, compiled)
