import os
import platform
import subprocess
import sys

import pytest

REUSE = """
from resource import RUSAGE_SELF, getrusage
from sgtgeo.cli.libraries import keep_freed_memory

keep_freed_memory()
for _ in range(3):
    before = getrusage(RUSAGE_SELF).ru_minflt
    blocks = [b"x" * (1 << 20) for _ in range(40)]
    del blocks
print(getrusage(RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="sets glibc's allocator")
def test_freed_memory_is_used_again_unless_the_user_says_otherwise():
    def page_faults(**variables):
        return int(subprocess.check_output([sys.executable, "-c", REUSE], env=os.environ | variables))

    assert page_faults() * 10 < page_faults(MALLOC_TRIM_THRESHOLD_="0")
