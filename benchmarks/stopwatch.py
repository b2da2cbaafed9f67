"""Runs a command, and prints its wall and processor time and its largest process's peak memory, as JSON.

A program of its own, because Linux counts what a parent held into its child's peak.
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    began = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - began
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    processor_seconds, peak_bytes = used.ru_utime + used.ru_stime, used.ru_maxrss * 1024
    print(json.dumps({"seconds": seconds, "processor_seconds": processor_seconds, "peak_bytes": peak_bytes}))
    sys.exit(status)
