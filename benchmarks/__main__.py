"""`make bench`: print each part as a Markdown table. Keep the machine otherwise idle."""

import argparse
from pkgutil import resolve_name

import atrlib
from atrlib.runs.provenance import hardware, package_versions

USUAL = {
    "solver": "solver:against_peers",
    "features": "library:feature_times",
    "methods": "library:method_times",
    "tasks": "tasks:task_times",
    "jobs": "commands:job_times",
    "commands": "commands:command_times",
}
PARTS = USUAL | {
    "scaling": "solver:across_sizes",
    "resnet": "library:against_resnet",
    "large": "library:large_set",
    "compiling": "commands:compiling_times",
    "audit": "commands:audit_times",
    "reproduce": "commands:cold_reproduction",
    "unchanged": "commands:warm_reproduction",
}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default the first six")
parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of chips")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"unknown parts {sorted(unknown)}; choose from {', '.join(PARTS)}")

print(hardware(), package_versions(), sep="\n")
for name in arguments.parts or USUAL:
    print(f"\n## {name}\n", flush=True)
    with atrlib.computing(progress=False):
        for number, row in enumerate(resolve_name(f"benchmarks.{PARTS[name]}")(arguments.scale)):
            if number == 0:
                print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
            cells = [
                f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row.values()
            ]
            print("|", " | ".join(cells), "|", flush=True)
