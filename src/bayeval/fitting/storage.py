"""Saving and loading fits. `docs/saving.md` describes the format; nothing in a file is ever executed."""

from __future__ import annotations

import inspect
import json
import os
import secrets
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bayeval.data.frames import require_columns
from bayeval.data.row_values import UsedRows
from bayeval.engines.draws import Draws
from bayeval.engines.health import Health
from bayeval.engines.settings import Sampling
from bayeval.fitting import format_1
from bayeval.fitting.fit import Fit, require_fit
from bayeval.fitting.recipes import Recipe, Regression, Weekday
from bayeval.fitting.stored_frame import Arrays, restore_frame, store_frame
from bayeval.model.design import Design
from bayeval.model.formula_design import FormulaDesign
from bayeval.model.priors import DEFAULT, CovariancePrior, Prior
from bayeval.model.weekday_design import WeekdayDesign
from bayeval.support import limits
from bayeval.support.errors import BayevalError, listing

FORMAT_VERSION = 2
_FORMAT_NAME = "bayeval fit"
_MANIFEST = "fit.json"
_TOO_LARGE = "Bytes in the file's contents", "Fit with a lower iter, or keep fewer columns."

Record = TypeVar("Record")


def save(fit: Fit, path: str | os.PathLike[str], keep: str | Sequence[str] = ()) -> None:
    """Write a fit to one file, which any later release opens. A save that fails leaves an existing file whole.

    The file holds the index and the columns that the model uses, and no others unless `keep` names them.
    """
    design, frame = require_fit(fit).model.design, fit.used.as_given
    wanted = [*design.columns, *fit.recipe.row_columns, *([keep] if isinstance(keep, str) else keep)]
    require_columns(frame, wanted, "The fit's data")
    arrays: Arrays = {"draws": fit.posterior.values, "used_rows": fit.used.counts}
    if fit.posterior.divergent is not None:
        arrays["divergent"] = fit.posterior.divergent
    manifest = {
        "format": _FORMAT_NAME,
        "version": FORMAT_VERSION,
        "kind": "weekday" if isinstance(fit.recipe, Weekday) else "regression",
        "arguments": {name: _store_argument(value) for name, value in vars(fit.recipe).items()},
        "sampling": asdict(fit.sampling),
        "design": design.stored(),
        "data": store_frame(frame[[name for name in frame.columns if name in wanted]], arrays),
        "parameters": fit.model.parameters.names,
        "engine": fit.engine,
        "health": asdict(fit.posterior.health),
        "resolved_seed": fit.resolved_seed,
    }
    text = json.dumps(manifest)
    limits.enforce(len(text), limits.FILE_DESCRIPTION_BYTES, *_TOO_LARGE)
    limits.enforce(len(text) + sum(array.nbytes for array in arrays.values()), limits.FILE_BYTES, *_TOO_LARGE)
    _write_atomically(Path(path).expanduser().resolve(), text, arrays)


def _write_atomically(path: Path, manifest: str, arrays: Arrays) -> None:
    partial = path.with_name(f".bayeval-{secrets.token_hex(6)}.partial")
    try:
        with partial.open("xb") as file:
            if path.is_file():
                shutil.copymode(path, partial)  # a private file stays private
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest)
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        message = f"The fit was not saved, and any earlier file is unchanged ({error.strerror})"
        raise OSError(error.errno, message, str(path)) from error
    finally:
        if partial.exists():
            partial.unlink()


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a file written by `save`. It needs no CmdStan, and runs nothing that the file holds."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _restore(*_read(archive))
        except BayevalError as error:
            raise BayevalError(f"{path} cannot be loaded. {error}") from error
        except Exception as error:  # damage can surface in any reader, as any kind of exception
            raise BayevalError(
                f"{path} is not a bayeval fit, or is truncated or damaged ({type(error).__name__}: {error}). "
                "Copy it again from its source, or refit and use be.save."
            ) from error


def _read(archive: zipfile.ZipFile) -> tuple[dict[str, Any], Arrays]:
    way_out = "be.save writes no file this large."
    limits.enforce(sum(member.file_size for member in archive.infolist()), limits.FILE_BYTES, _TOO_LARGE[0], way_out)
    limits.enforce(archive.getinfo(_MANIFEST).file_size, limits.FILE_DESCRIPTION_BYTES, _TOO_LARGE[0], way_out)
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] != _FORMAT_NAME:
        raise ValueError(f"its format is {manifest['format']!r}")
    if manifest["version"] not in (1, FORMAT_VERSION):
        raise BayevalError(
            f"It has format version {manifest['version']}, from a newer bayeval; this one reads up to "
            f"{FORMAT_VERSION}. Upgrade bayeval."
        )
    arrays = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member, allow_pickle=False)
    if manifest["version"] == 1:
        format_1.upgrade(manifest, arrays)
    return manifest, arrays


def _restore(manifest: dict[str, Any], arrays: Arrays) -> Fit:
    arguments = {name: _restore_argument(value) for name, value in manifest["arguments"].items()}
    recipe: Recipe
    design: Design
    if manifest["kind"] == "weekday":
        recipe, design = _record(Weekday, arguments), WeekdayDesign.restore(manifest["design"])
    else:
        recipe = _record(Regression, arguments)
        design = FormulaDesign.restore(manifest["design"], recipe.distribution)
    frame, counts = restore_frame(manifest["data"], arrays), arrays["used_rows"]
    used = UsedRows(frame, counts.astype(bool), is_partial=True)
    if isinstance(recipe, Regression) and recipe.weights is not None:
        used = UsedRows.repeated(frame, counts, recipe.weights, is_partial=True)
    model = recipe.model_of(design, design.encode(used.selected, "data", outcome=True))
    sampling = Sampling.checked(**vars(_record(Sampling, manifest["sampling"])))
    names, values = model.parameters.names, np.asarray(arrays["draws"], dtype=float)
    if names != tuple(manifest["parameters"]) or values.shape != (len(names), sampling.n_draws):
        raise ValueError("its draws do not match its model")
    health = _record(Health, {name: _restore_argument(value) for name, value in manifest["health"].items()})
    posterior = Draws(model.parameters, values, manifest["engine"], health, divergent=arrays.get("divergent"))
    return Fit(recipe, sampling, model, used, posterior, int(manifest["resolved_seed"]))


def _record(kind: type[Record], fields: dict[str, Any]) -> Record:
    """A field that the file lacks takes its default. One that this release lacks is never passed over."""
    unknown = [name for name in fields if name not in inspect.signature(kind).parameters]
    if unknown:
        raise BayevalError(f"It uses {listing(unknown)}, from a newer bayeval. Upgrade bayeval.")
    return kind(**fields)


def _store_argument(value: Any) -> Any:
    if value is DEFAULT:
        return {"default": True}
    if isinstance(value, Prior | CovariancePrior):
        return {"prior" if isinstance(value, Prior) else "decov": asdict(value)}
    if isinstance(value, Mapping):
        return {"by_name": {name: _store_argument(prior) for name, prior in value.items()}}
    return value


def _restore_argument(value: Any) -> Any:
    match value:
        case {"default": _}:
            return DEFAULT
        case {"prior": fields}:
            return _record(Prior, {name: _restore_argument(field) for name, field in fields.items()})
        case {"decov": fields}:
            return _record(CovariancePrior, fields)
        case {"by_name": priors}:
            return {name: _restore_argument(prior) for name, prior in priors.items()}
    return tuple(value) if isinstance(value, list) else value
