"""Bound how long torch's OpenMP threads busy-wait.

By default a waiting thread spins for milliseconds. If another process occupies a core, it spins
while the thread that it waits for is descheduled, and torch runs 20 to 40 times slower.
`python -m benchmarks.contention` measures the effect.
"""

import os
import sys
import threading

_GOMP_SPIN_COUNT = 300  # GNU OpenMP, on Linux; its default is 300,000
_KMP_BLOCK_TIME_MS = 0  # LLVM and Intel OpenMP, on macOS and Windows; their default is 200


def limit_spin_wait() -> None:
    """Set the defaults for this process and its children. The user's settings take precedence."""
    if "OMP_WAIT_POLICY" in os.environ:
        return
    if sys.platform == "linux" and "torch" in sys.modules and "GOMP_SPINCOUNT" not in os.environ:
        _throttle_loaded_runtime()
    os.environ.setdefault("GOMP_SPINCOUNT", str(_GOMP_SPIN_COUNT))
    os.environ.setdefault("KMP_BLOCKTIME", str(_KMP_BLOCK_TIME_MS))


def _throttle_loaded_runtime() -> None:
    """Reduce the spin count after torch has loaded GNU OpenMP, which reads the environment once.

    Its manual specifies 100 spins whenever it manages more threads than there are CPUs. So this
    creates a pool of that size, whose threads sleep until the process exits.
    """
    import ctypes

    symbols = ctypes.CDLL(None)
    if not hasattr(symbols, "GOMP_parallel"):  # torch was built without OpenMP
        return
    thread_count = len(os.sched_getaffinity(0)) + 1
    pool_created = threading.Event()

    def hold_thread_pool() -> None:
        symbols.GOMP_parallel(symbols.free, None, thread_count, 0)  # free(NULL) is a no-op
        pool_created.set()
        threading.Event().wait()  # the pool is destroyed when the thread that created it exits

    threading.Thread(target=hold_thread_pool, name="ptrgen-openmp", daemon=True).start()
    pool_created.wait()
