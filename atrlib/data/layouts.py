"""What a tree of folders tells of its chips: their classes, and which are for training."""

import re
import unicodedata
from collections import Counter, defaultdict
from posixpath import splitext

from atrlib.data import names
from atrlib.data.names import Folder
from atrlib.data.statements import Facts, squeezed, subset_in

# These are matched against a name with only its letters and digits left, in lower case.
_ONLY_A_SUBSET = re.compile(r"(train|test|val)(ing|id|idation)?(set|data|images)?(\d+(deg\w*)?)?")
_OCCASION = re.compile(r"(day|pass|scene|run|batch|session|flight|part)\d+|\d+deg(rees?)?")


def path_facts(paths: list[str], source_name: str, labelled: bool = False) -> list[Facts]:
    """Read relative POSIX paths. `labelled` says that the classes are known some other way."""
    split = [path.replace(".zip/", "/").split("/") for path in paths]
    files = [(tuple(parts[:-1]), parts[-1]) for parts in split]
    facts = names.path_facts(files, source_name)
    roles = _roles({folder for folder, _ in files})
    others = {
        path: f
        for path, (f, _), fact in zip(paths, files, facts, strict=True)
        if "label" not in fact
    }
    labels = {} if labelled else _labels(others, roles)
    outer = subset_in(source_name) if _ONLY_A_SUBSET.fullmatch(squeezed(source_name)) else None
    subsets = {
        folder: next((role for role in found if role not in ("name", "other")), outer)
        for folder, found in roles.items()
    }
    for fact, path, (folder, file) in zip(facts, paths, files, strict=True):
        if "label" not in fact:
            fact |= {"label": labels[folder]} if folder in labels else names.numbered_vehicle(file)
        if subsets[folder]:
            fact["subset"] = subsets[folder]
        fact["path"] = path
    return facts


def _roles(folders: set[Folder]) -> dict[Folder, list[str]]:
    """For each level of each folder: its subset, "name" if it could be a class, or "other"."""
    children: dict[Folder, set[str]] = defaultdict(set)
    for folder in folders:
        for depth, name in enumerate(folder):
            children[folder[:depth]].add(name)
    roles: dict[Folder, list[str]] = {(): []}
    for parent in sorted(children, key=len):
        below = {
            name: {child for child in children.get((*parent, name), ()) if not _is_occasion(child)}
            for name in children[parent]
        }
        is_inside_a_subset = not set(roles[parent]) <= {"name", "other"}
        subsets = {} if is_inside_a_subset else _subsets(below)
        classes = set().union(*(below[name] for name in subsets))
        for name in below:
            # Beside `train` and `test`, a folder of the same classes is no class itself.
            is_other = _is_occasion(name) or below[name] & classes
            role = subsets.get(name, "other" if is_other else "name")
            roles[(*parent, name)] = [*roles[parent], role]
    return {folder: roles[folder] for folder in folders}


def _subsets(siblings: dict[str, set[str]]) -> dict[str, str]:
    """Which of some folders, each with the folders in it, are subsets."""
    found = {name: subset for name in siblings if (subset := subset_in(name))}
    has_several, has_others = len(set(found.values())) > 1, len(found) < len(siblings)

    def is_subset(name: str) -> bool:
        if has_several and (siblings[name] or not has_others):
            return True
        if name.lower() == "train" and has_others and not has_several:  # It may run on rails.
            return bool(siblings[name])
        return _ONLY_A_SUBSET.fullmatch(squeezed(name)) is not None

    return {name: subset for name, subset in found.items() if is_subset(name)}


def _is_occasion(name: str) -> bool:
    return _OCCASION.fullmatch(squeezed(name)) is not None


def _labels(files: dict[str, Folder], roles: dict[Folder, list[str]]) -> dict[Folder, str]:
    """The class of each folder: the first level of names that varies, if no other could be."""
    counts = Counter(files.values())
    depths = {f: [d for d, role in enumerate(roles[f]) if role == "name"] for f in counts}
    levels: list[dict[Folder, str]] = [
        {folder: folder[found[level]] for folder, found in depths.items() if level < len(found)}
        for level in range(max(map(len, depths.values()), default=0))
    ]
    varying = [level for level, found in enumerate(levels) if len(set(found.values())) > 1]
    if not varying:  # One class, perhaps inside folders that hold everything.
        return _tidied(max(reversed(levels), key=len, default={}))
    upper = levels[varying[0]]
    for level in varying[1:]:
        pairs = {(upper[folder], name) for folder, name in levels[level].items()}
        classes, parts = map(set, zip(*pairs, strict=True))
        are_parts_of_classes = len(classes) > 1 and len(parts) == len(pairs)
        if not are_parts_of_classes and sum(counts[f] for f in levels[level]) > 0.9 * len(files):
            path, folder = next(item for item in files.items() if item[1] in levels[level])
            readings = [
                f"\n  {_pattern(path, roles[folder], depths[folder][n])}  has the classes "
                + ", ".join(sorted(set(levels[n].values()))[:8])
                for n in (varying[0], level)
            ]
            raise ValueError(
                f"These folders can be read in two ways:{''.join(readings)}\nSay which with "
                "pattern=, or by putting the pattern at the end of the folder's path."
            )
    return _tidied(upper)


def _pattern(path: str, roles: list[str], label_depth: int) -> str:
    parts = ["*" if role in ("name", "other") else "{subset}" for role in roles]
    parts[label_depth] = "{label}"
    return "/".join([*parts, f"*{splitext(path)[1]}"])


def _tidied(labels: dict[Folder, str]) -> dict[Folder, str]:
    # macOS spells accented letters as two characters.
    return {folder: unicodedata.normalize("NFC", label) for folder, label in labels.items()}
