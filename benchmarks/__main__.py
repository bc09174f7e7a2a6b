"""Run the speed benchmarks, and print a table of what they measure. Nothing else should be running."""

import argparse
import os
import platform
from multiprocessing import get_context

from benchmarks.harness import MODEL_VARIABLE, print_rows

SPEED = (
    *("advice", "generation", "swaps", "measures"),
    *("commands", "features", "analyze", "scale", "decisions", "hosted", "gpu"),
)
# The first waits minutes for its rival. The others measure answers and bills, not time.
ONLY_BY_NAME = ("explain", "agreement", "money", "precision")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", default=SPEED, help=f"any of: {', '.join(SPEED + ONLY_BY_NAME)}"
    )
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that the benchmarks run")
    parser.add_argument("--model", help="the Hugging Face model that the local engine's benchmarks run")
    options = parser.parse_args()
    if options.model:
        os.environ[MODEL_VARIABLE] = options.model
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Work | Against | Measured | Answers |\n|---|---|---|---|", flush=True)
    for name in options.names:
        # A process of its own, so that no benchmark inherits another's memory or warm caches.
        process = get_context("spawn").Process(target=print_rows, args=(name, options.quick))
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"The benchmark {name} failed.")
