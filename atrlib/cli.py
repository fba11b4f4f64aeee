"""The `atrlib` command. Each command imports what it needs, so that help is instant."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import atrlib
from atrlib import workbench

Arguments = argparse.Namespace
SHOWN_CHANGES = 20


def data(arguments: Arguments) -> int:
    """Show a data set's chips, twins and suspect labels, and the protocols it can serve."""
    from atrlib.data import survey

    for line in survey.report(arguments.path, **_loading(arguments)):
        print(line, flush=True)
    return 0


def fetch(arguments: Arguments) -> int:
    """Download and check pinned public copies of data sets; by default, of the published runs'."""
    from atrlib.data import fetching, manifests

    names = arguments.names
    if not names:
        used = {name for run in atrlib.published() for name in run.info["data"].split(" to ")}
        names = [
            name for name in manifests.names() if name in used and "url" in manifests.read(name)
        ]
        if others := used - set(manifests.names()):
            print(f"No manifest says where to fetch {', '.join(sorted(others))}.")
    for name in names:
        for line in fetching.fetch(name, arguments.url):
            print(line, flush=True)
    return 0


def run(arguments: Arguments) -> int:
    """Run named sets, groups or notebooks; with no name, the main job."""
    from atrlib import specs
    from atrlib.runs import jobs, runner

    grid = {name: specs.split_list(values) for name, values in arguments.grid}
    chosen = jobs.find_jobs(arguments.names, dict(arguments.parameter), grid, arguments.without)
    with _leaving_at_once():
        results = runner.run_jobs(chosen, arguments.jobs)
    print()
    for result in results:
        where = result.error or " ".join(map(_shown, result.runs[-1:]))
        print(f"{result.status:<10} {result.job.name:<34} {where}")
    runs = [atrlib.open_run(folder) for result in results for folder in result.runs]
    if len(runs) > 1 and len(results) > 1:
        name = "+".join(Path(name).stem for name in arguments.names) or jobs.MAIN_JOB
        file = runs[0].folder.parents[1] / "batches" / f"{name[:100]}.nc"
        with workbench.written_aside(file) as draft:
            draft.write_bytes(atrlib.gather(runs).to_netcdf(engine="h5netcdf"))
        print(f"The scores of {len(runs)} runs are gathered in {_shown(file)}")
    if failed := sum(result.status == "failed" for result in results):
        print(
            f"{failed} of {len(results)} jobs failed; their notebooks are in .failed/ in the results folder."
        )
    return int(failed > 0)


def publish(arguments: Arguments) -> int:
    """Publish runs by their folders, or the latest runs of some sets (by default, of all)."""
    from atrlib.runs import jobs, publishing

    places = Path(), workbench.results_folder()
    folders = [
        name
        for name in arguments.names
        if any((place / name / "run.json").is_file() for place in places)
    ]
    sets = [name for name in arguments.names or jobs.catalogue()["sets"] if name not in folders]
    if sets and (arguments.name or arguments.notebook):
        raise ValueError("--name and --notebook go with the folders of runs alone.")
    names = publishing.publish_jobs(jobs.find_jobs(sets)) if sets else []
    if folders:
        runs = map(atrlib.open_run, folders)
        names.append(publishing.publish(*runs, name=arguments.name, notebook=arguments.notebook))
    print("Published:", *names, sep="\n  ")
    return 0


def verify(arguments: Arguments) -> int:
    """Rerun published runs with an empty cache, and report every prediction that changed."""
    from atrlib.runs import jobs, publishing

    with _leaving_at_once():
        found = publishing.verify(jobs.without_groups(arguments.names), arguments.jobs)
    for name, changes in found.items():
        print(
            f"{name}: {f'{len(changes)} CHANGED' if changes else 'reproduced'}",
            *changes[:SHOWN_CHANGES],
            sep="\n  ",
        )
    return int(any(found.values()))


def compare(arguments: Arguments) -> int:
    """Show which parameters, data or code differ between two runs, and which predictions changed."""
    from atrlib.runs import comparing

    runs = atrlib.open_run(arguments.first), atrlib.open_run(arguments.second)
    inputs, predictions = comparing.changed_inputs(*runs), comparing.changed_predictions(*runs)
    print(
        inputs.to_string(index=False, max_colwidth=60)
        if len(inputs)
        else "The inputs are the same."
    )
    print(
        f"\n{len(predictions)} predictions changed, among the methods, conditions and chips in both."
    )
    if len(predictions):
        print(predictions.to_string(index=False, max_rows=SHOWN_CHANGES))
    return 0


def report(arguments: Arguments) -> int:
    """Write one self-contained HTML page from the published runs."""
    from atrlib.figures.report import write_report

    file = Path(arguments.output or workbench.results_folder() / "report.html")
    write_report(atrlib.published(), file)
    print(f"The report is in {_shown(file)}")
    return 0


def predict(arguments: Arguments) -> int:
    """Label a folder of chips with a saved method, into a CSV of labels and scores."""
    from atrlib.figures.tables import label_table
    from atrlib.runs.store import as_cells

    model = atrlib.load_model(arguments.model)
    chips = atrlib.load(arguments.path, **_loading(arguments))
    output, source = Path(arguments.output), Path(chips.attrs.get("location", arguments.path))
    if output.exists():
        listed = [source.parent / path for path in chips.path.values]
        inputs = [Path(arguments.model), source, *listed, *source.rglob("*")]
        if any(file.exists() and output.samefile(file) for file in inputs):
            raise ValueError(f"{output} is among the inputs. Choose another file for the labels.")
    table = label_table(model, chips, arguments.keep)
    with workbench.written_aside(output) as draft:
        as_cells(table).to_csv(draft, index=False, encoding="utf-8-sig")
    refused = (~table.label.isin(model.classes_.astype(str))).sum()
    print(f"{len(table)} chips, {refused} of them refused as unknown: {arguments.output}")
    if table.probability.isna().all():
        print(
            "This model has no calibration, so it gives no probabilities and refuses only blanks."
        )
    return 0


def init(arguments: Arguments) -> int:
    """Lay out a workbench in a folder: notebooks, manifests, a Makefile and pinned requirements."""
    from atrlib.runs import pinning

    workbench.lay_out(Path(arguments.folder))
    pinning.pin(Path(arguments.folder))
    print(f"The workbench is ready. Go to {arguments.folder} and start with `atrlib run`.")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        return arguments.command(arguments)
    except (ValueError, OSError) as error:
        print(f"atrlib: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return _interrupted()


@contextmanager
def _leaving_at_once() -> Iterator[None]:
    """On Ctrl-C, Python would wait for the kernels. They follow us out, and writes are atomic."""
    before = signal.signal(signal.SIGINT, lambda *_: os._exit(_interrupted()))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _interrupted() -> int:
    print("\nInterrupted. `atrlib run` resumes where it stopped.", file=sys.stderr, flush=True)
    return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "atrlib", description="Target recognition in SAR and ISAR images."
    )
    parser.add_argument("--version", action="version", version=atrlib.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Callable[[Arguments], int]) -> Callable:
        about = command.__doc__
        options = commands.add_parser(command.__name__, help=about, description=about)
        options.set_defaults(command=command)
        return options.add_argument

    option = add(data)
    option("path", nargs="?", help="a data set's name, folder, zip file, list or stack")
    _add_loading(option)
    option = add(fetch)
    option("names", nargs="*", metavar="NAME", help="of a manifest in data_manifest/")
    option("--url", help="a mirror of the pinned archive")
    option = add(run)
    option(
        "names", nargs="*", metavar="NAME", help="from notebooks/runs.toml, or a notebook's path"
    )
    pair = {"nargs": 2, "action": "append", "default": []}
    option("-p", "--parameter", metavar=("KEY", "VALUE"), help="set a parameter", **pair)
    option("-g", "--grid", metavar=("KEY", "A,B,..."), help="run once with each value", **pair)
    option("--without", metavar="METHOD", action="append", default=[], help="leave a method out")
    _add_jobs(option)
    option = add(publish)
    option("names", nargs="*", metavar="NAME", help="a set, a notebook's path or a run's folder")
    option("--name", default="", help="what to call the runs; by default, as their experiment")
    option("--notebook", default="", help="the notebook or script that makes them")
    option = add(verify)
    option("names", nargs="*", metavar="NAME")
    _add_jobs(option)
    option = add(compare)
    option("first", help="a run's folder")
    option("second")
    add(report)("-o", "--output", help="by default results/report.html")
    option = add(predict)
    option("model", help="a file from atrlib.save_model")
    option("path", help="the chips")
    option("-o", "--output", required=True, help="the CSV file to write")
    about = "the share of known targets to keep; 1 refuses only blank chips (default 0.95)"
    option("--keep", type=float, default=0.95, metavar="SHARE", help=about)
    _add_loading(option)
    add(init)("folder")
    return parser


def _add_jobs(option: Callable) -> None:
    about = "run this many jobs at once, which is quicker but needs more memory"
    option("-j", "--jobs", type=int, default=1, metavar="N", help=about)


def _add_loading(option: Callable) -> None:
    option("--pattern", help="what the paths mean, such as '{subset}/{label}/*.npy'")
    option("--skip-unreadable", action="store_true", help="leave out files that cannot be read")
    about = """other keywords of atrlib.load, such as '{"size": 64, "scale": "db"}'"""
    option("--loading", metavar="JSON", default="{}", help=about)


def _loading(arguments: Arguments) -> dict[str, Any]:
    from atrlib.runs.parameters import check_values, resolve

    given = resolve({"loading": {}}, {"loading": arguments.loading})
    check_values(given)
    named = {"pattern": arguments.pattern, "skip_unreadable": arguments.skip_unreadable}
    return given["loading"] | {name: value for name, value in named.items() if value}


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
