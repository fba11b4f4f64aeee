"""`make bench`: print each part as a Markdown table. Keep the machine otherwise idle."""

import sys

from atrlib.runs.provenance import hardware, package_versions
from benchmarks import interfaces, library, solver

PARTS = {
    "solver": solver.against_peers,
    "scaling": solver.across_sizes,
    "features": library.feature_times,
    "methods": library.method_times,
    "interfaces": interfaces.command_times,
}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"Unknown parts {sorted(unknown)}; choose from {', '.join(PARTS)}.")
print(hardware(), package_versions(), sep="\n")
for name in sys.argv[1:] or PARTS:
    print(f"\n## {name}\n", flush=True)
    for number, row in enumerate(PARTS[name]()):
        if number == 0:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        cells = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row.values()]
        print("|", " | ".join(cells), "|", flush=True)
