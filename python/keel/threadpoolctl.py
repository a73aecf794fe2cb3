"""Lets threadpoolctl see and limit Keel's threads."""

import functools

import threadpoolctl


class KeelController(threadpoolctl.LibController):  # type: ignore[misc]
    """Reads and sets the calling thread's limit, in each copy of Keel that is loaded."""

    user_api = "keel"
    internal_api = "keel"
    # The second is the name of the copy in the wheel of Keel 0.1.
    filename_prefixes = ("libkeel.so", "lib_cffi.so")
    check_symbols = ("keel_parallel_set_thread_limit",)

    def get_num_threads(self) -> int:
        return int(self.dynlib.keel_parallel_num_threads())

    def set_num_threads(self, num_threads: int) -> None:
        # threadpoolctl restores by setting the old count, which must not stay as a cap once the
        # pool is larger or the process's limit is lifted.
        self.dynlib.keel_parallel_set_thread_limit(0, None)
        if 0 < num_threads < self.get_num_threads():
            self.dynlib.keel_parallel_set_thread_limit(num_threads, None)

    def get_version(self) -> str:
        version = self.dynlib.keel_version()
        return f"{version // 1_000_000}.{version // 1000 % 1000}.{version % 1000}"


@functools.cache
def register() -> None:
    """Makes `threadpool_info` list Keel, and `threadpool_limits` apply to it.

    A limit has no effect unless it is below the number of threads that the caller would have
    without it, even if the process's limit is lifted inside the block. `keel.thread_limit` holds
    in that case too.
    """
    threadpoolctl.register(KeelController)
