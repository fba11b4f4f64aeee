"""Open a source's files, and stack their chips into one array."""

from math import prod

import numpy as np
import xarray as xr

from atrlib import parallel
from atrlib.data import names, pixels, statements
from atrlib.data.catalogue import Entry
from atrlib.data.chips import centred, make_chips
from atrlib.data.formats import decode
from atrlib.data.sources import Files
from atrlib.data.statements import Facts

MAX_PIXELS = 16 * 1024**3 // 4  # 16 GB of float32.


def read_files(
    files: Files, entries: list[Entry], keep_phase: bool
) -> tuple[list[np.ndarray], list[Facts], dict[str, str]]:
    """Return every chip, its facts, and what is wrong with each file that cannot be read."""

    def read(entry: Entry) -> list[tuple[np.ndarray, Facts]] | str:
        try:
            content, chips = files.read(entry.path), []
            for image, header in decode(entry.path, content, keep_phase, entry.stated):
                facts = entry.implied | header | entry.stated
                chips.append((pixels.as_chip(image, facts, keep_phase), facts))
        except OSError as error:
            return error.strerror or str(error)
        except Exception as error:  # Each decoder has exceptions of its own for a bad file.
            return str(error) or type(error).__name__
        return chips

    images, facts, faults, total = [], [], {}, 0
    blocks = parallel.map_blocks(lambda block: list(map(read, block)), entries, 128, local=True)
    for entry, found in zip(entries, (found for block in blocks for found in block), strict=True):
        if isinstance(found, str):
            faults[entry.path] = found
            continue
        for image, fact in found:
            images.append(image)
            facts.append(fact)
            _check_total(total := total + image.size)
    return images, facts, faults


def assemble(
    images: list[np.ndarray],
    facts: list[Facts],
    shape: tuple[int, int] | None,
    resize: bool,
    keep_phase: bool,
    notes: list[str],
) -> xr.DataArray:
    """Bring the chips to one size, emptying `images` on the way to save memory."""
    names.respell(facts)
    channels = _channels(images, facts)
    if shape is None:
        for index in np.flatnonzero(names.needs_crop(facts, [image.shape for image in images])):
            images[index] = centred(images[index], (names.CROP, names.CROP))
        shape = max(image.shape[-2] for image in images), max(image.shape[-1] for image in images)
    notes = [
        *notes,
        *_on_signs(images, facts),
        *([] if resize else _on_padding(images, facts, shape)),
    ]

    whole = len(images), len(channels), *shape
    _check_total(prod(whole))
    stack = np.zeros(whole, np.complex64 if keep_phase else np.float32)

    def fill(block: range) -> None:
        for index in block:
            image = (pixels.resized if resize else centred)(images[index], shape)
            stack[index, -_count_bands(image) :], images[index] = image, np.empty(0)

    list(parallel.map_blocks(fill, range(len(images)), 256, local=True))
    for fact in facts:
        for name in fact.keys() & {*statements.READING, "channels"}:
            del fact[name]
    if len(channels) == 1:
        return make_chips(stack[:, 0], facts, notes="\n".join(notes))
    return make_chips(stack, facts, notes="\n".join(notes)).assign_coords(channel=channels)


def _count_bands(image: np.ndarray) -> int:
    return len(image) if image.ndim == 3 else 1


def _channels(images: list[np.ndarray], facts: list[Facts]) -> list:
    """The bands' names or numbers. Only chips with named bands may lack some: the first."""
    examples = {
        _count_bands(image): fact["path"] for image, fact in zip(images, facts, strict=True)
    }
    named = {fact.get("channels", ()) for fact in facts}
    if len(named) == 1 and len(channels := named.pop()) >= max(examples):
        return list(channels[-max(examples) :])
    if len(examples) > 1:
        listed = ", ".join(f"{path} has {count}" for count, path in examples.items())
        raise ValueError(f"The chips differ in their number of bands: {listed}.")
    return list(range(max(examples)))


def _on_signs(images: list[np.ndarray], facts: list[Facts]) -> list[str]:
    for image, fact in zip(images, facts, strict=True):
        if image.dtype.kind in "if" and image.min() < 0:
            return [
                f"Some chips, such as {fact['path']}, have negative values, which magnitudes do "
                "not. Say what they are with scale='db', iq=True or nodata=."
            ]
    return []


def _on_padding(images: list[np.ndarray], facts: list[Facts], shape: tuple[int, int]) -> list[str]:
    sizes = [image.shape[-2:] for image in images]
    padded = {
        fact.get("label", "unlabelled")
        for fact, (rows, cols) in zip(facts, sizes, strict=True)
        if rows < shape[0] or cols < shape[1]
    }
    if len(set(sizes)) == 1 or padded <= {"SLICY"}:  # It is in no protocol, and the audit crops it.
        return []
    return [
        f"Chips of {', '.join(sorted(padded))} were padded to {shape[0]} x {shape[1]}. Their size "
        "can give the class away; size= crops all alike, or stretches them with resize=True."
    ]


def _check_total(count: int) -> None:
    if count > MAX_PIXELS:
        raise ValueError(f"The chips are past the limit of {4 * MAX_PIXELS >> 30} GB in memory.")
