"""The rows that an effect averages over, and sums of their expected outcomes that never hold all the draws."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.frames import as_frame, describe_rows
from bayeval.data.missing import complete_rows, select_rows
from bayeval.data.row_values import UsedRows
from bayeval.effects.variables import with_columns
from bayeval.fitting.fit import Fit, require_fit
from bayeval.model.design import Rows
from bayeval.prediction.from_fit import FitBlock, FitPredictions
from bayeval.prediction.matrices import GroupChoice, group_choice
from bayeval.support import limits
from bayeval.support.arguments import flag, one_of, optional_seed
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError, listing, shown
from bayeval.support.workers import progress

_CHUNK_CELLS = 1_000_000  # of the design matrix


@dataclass(frozen=True)
class Expectation:
    """How a fit gives the expected outcome of any rows. Unseen groups get the same effects in every call."""

    fit: Fit
    re_form: GroupChoice
    scale: str
    seed: int | None
    allow_new_levels: bool

    @classmethod
    def checked(
        cls, fit: Fit, re_form: GroupChoice, scale: str, seed: int | None, allow_new_levels: bool
    ) -> Expectation:
        outcome = require_fit(fit).model.design.outcome
        if one_of("scale", scale, ("original", "model")) == "original" and not outcome.has_original_scale:
            raise BayevalError(
                f"Effects are in the data's units, and {shown(outcome.label)} cannot be turned back into them: only "
                "log, log1p, log2, log10 or sqrt of a column can. Pass scale='model' for effects on that expression."
            )
        return cls(fit, re_form, scale, optional_seed(seed), flag("allow_new_levels", allow_new_levels))

    @property
    def columns(self) -> list[str]:
        design = self.fit.model.design
        groups = [] if group_choice(self.re_form) == "typical" else design.group_columns
        return list(dict.fromkeys([*design.predictor_columns, *groups]))

    @property
    def classes(self) -> tuple[str, ...]:
        """Of an ordinal outcome, which has a probability for each in place of one mean."""
        return self.fit.model.family.classes

    @property
    def label(self) -> str:
        outcome = self.fit.model.design.outcome
        if outcome.is_paired:
            return "the probability of success"
        if self.classes:
            return f"the probability of each class of {outcome.label}"
        if outcome.is_binary:
            return f"the probability that {outcome.label} is {outcome.labels[1] if outcome.labels else 1}"
        return outcome.original_label if self.scale == "original" else outcome.label

    def of(self, frame: pd.DataFrame, argument: str) -> FitPredictions:
        known = group_choice(self.re_form) == "known"
        rows = self.fit.model.design.encode(frame, argument, outcome=False, known_groups=known, allow_new_levels=True)
        return self.of_rows(rows)

    def of_rows(self, rows: Rows) -> FitPredictions:
        fit, typical = self.fit, group_choice(self.re_form) == "typical"
        seed = fit.resolved_seed if self.seed is None else self.seed
        return FitPredictions(fit.model.design, fit.posterior, rows, seed, scale=self.scale, typical_group=typical)

    def warn_of_unseen_groups(self, frame: pd.DataFrame) -> None:
        design = self.fit.model.design
        if design.groupings and group_choice(self.re_form) == "known" and not self.allow_new_levels:
            design.encode(frame.drop_duplicates(design.group_columns), "data", outcome=False)

    def chunks(self, size: int) -> Iterator[slice]:
        """Runs of rows whose design matrix is small."""
        step = max(_CHUNK_CELLS // (len(self.fit.model.design.names) + 1), 1)
        starts = range(0, size, step)
        with progress("Averaging", len(starts)) as step_done:
            for start in starts:
                yield slice(start, start + step)
                step_done()


@dataclass(frozen=True)
class Population:
    """The distinct rows of the user's data, group after group."""

    expectation: Expectation
    cells: pd.DataFrame
    shares: Floats  # of each cell in its group's weight
    groups: Ints
    labels: pd.Index | None  # of the groups, each with every class of an ordinal outcome; None if there are neither
    n_rows: int

    @classmethod
    def of(cls, expectation: Expectation, data: Any, by: Any, weights: Any, unread: Collection[str] = ()) -> Population:
        """`data` may lack the `unread` columns, which every scenario overwrites."""
        fit = expectation.fit
        reads_index = fit.model.design.reads_index
        frame = fit.used.frame if data is None else as_frame(data)
        names = [name for name in expectation.columns if name in frame.columns or name not in unread]
        used = fit.used if data is None else UsedRows(frame, complete_rows(frame, names, dated=reads_index))
        groups, labels = used.groups(by, "by")
        way_out = "Use by= with fewer groups; for each row's own prediction, use prediction_table."
        limits.enforce_matrix(len(labels), len(fit.posterior), limits.DRAWS_CELLS, "the groups' draws", way_out)
        shares = _shares(used, weights, groups, None if by is None else labels)

        rows = select_rows(used.frame[names], used.kept)
        keys = [rows[name] for name in names] + ([rows.index] if reads_index else [])
        cell, first_rows = _distinct(groups, (pd.factorize(key)[0] for key in keys))
        cell_shares = np.bincount(cell, shares).astype(float)
        first_rows, cell_shares = first_rows[cell_shares > 0], cell_shares[cell_shares > 0]
        stand_ins = {name: fit.used.selected[name].iloc[0] for name in expectation.columns if name not in names}
        cells = with_columns(rows.iloc[first_rows], stand_ins)
        if data is not None:
            expectation.warn_of_unseen_groups(cells)
        results = _with_classes(None if by is None else labels, expectation.classes)
        return cls(expectation, cells, cell_shares, groups[first_rows], results, len(used))

    def total(self, cells: pd.DataFrame, weights: Floats, argument: str) -> Floats:
        """(groups, draws): the sum of `weights` times the expected outcome of `cells`, a changed copy of our own.

        Messages call them `argument`.
        """
        n_draws = len(self.expectation.fit.posterior)
        totals = np.zeros((self.groups[-1] + 1, len(self.expectation.classes) or 1, n_draws))
        for chunk in self.expectation.chunks(len(cells)):
            source = self.expectation.of(cells.iloc[chunk], argument)
            own_weights, own_groups = weights[chunk], self.groups[chunk]
            if source.family.is_location_scale and source.undo is None:
                rows, own_weights, own_groups = _averaged_rows(source.rows, own_weights, own_groups)
                source = self.expectation.of_rows(rows)
            for groups, sums in _block_sums(source, own_weights, own_groups):
                totals[groups] += sums
        return totals.reshape(-1, n_draws)


def _with_classes(labels: pd.Index | None, classes: tuple[str, ...]) -> pd.Index | None:
    if not classes:
        return labels
    if labels is None:
        return pd.Index(classes, name="class")
    groups = labels.repeat(len(classes))
    levels = [groups.get_level_values(level) for level in range(groups.nlevels)]
    return pd.MultiIndex.from_arrays([*levels, pd.Index(classes * len(labels), name="class")])


def _shares(used: UsedRows, given: Any, groups: Ints, labels: pd.Index | None) -> Floats:
    weights = np.ones(len(used)) if given is None else columns.as_numbers(used.values(given, "weights"))
    invalid = (weights < 0) | np.isinf(weights)
    if invalid.any():
        raise BayevalError(
            f"weights is negative or infinite in {describe_rows(used.index, invalid)} "
            f"({listing(weights[invalid][:3])}). Give each row its count or survey weight, of 0 or more."
        )
    totals = np.bincount(groups, weights)
    if not totals.all():
        where = "" if labels is None else f" of the by= group {listing(labels[totals == 0])}"
        raise BayevalError(
            f"weights is zero in all rows{where}, which leaves nothing to average. "
            "Give some of them a weight above 0, or drop them from data."
        )
    return weights / totals[groups]


def _distinct(groups: Ints, keys: Iterable[Ints]) -> tuple[Ints, Ints]:
    """A number for each row's combination of group and `keys`, rising with the group, and the first row of each."""
    codes = groups
    for key in keys:
        codes = np.unique(codes * (key.max() + 1) + key, return_inverse=True)[1]
        if codes.max() + 1 == len(codes):
            break
    _, first_rows, codes = np.unique(codes, return_index=True, return_inverse=True)
    return codes, first_rows


def _block_sums(source: FitPredictions, weights: Floats, groups: Ints) -> Iterator[tuple[Ints, Floats]]:
    """For each block, the groups in it and their weighted sums of expected outcomes. `groups` is sorted."""

    def sums(block: FitBlock) -> tuple[Ints, Floats]:
        own, means = groups[block.rows], block.expectations()
        if own[0] == own[-1]:
            return own[:1], (weights[block.rows] @ means)[None]
        present, starts = np.unique(own, return_index=True)
        return present, np.add.reduceat(weights[block.rows, None] * means, starts, axis=1).swapaxes(0, 1)

    return source.map_blocks(sums)


def _averaged_rows(rows: Rows, weights: Floats, groups: Ints) -> tuple[Rows, Floats, Ints]:
    """Where the mean is linear in the columns, their average stands for all rows that share their group effects."""
    cell, first_rows = _distinct(groups, (term.codes for term in rows.term_rows))
    totals = np.bincount(cell, weights).astype(float)

    def averaged(matrix: Floats) -> Floats:
        sums = np.array([np.bincount(cell, weights * column) for column in matrix.T])
        return (sums.reshape(-1, len(totals)) / totals).T

    examples = rows.take(first_rows)
    terms = tuple(
        replace(few, z=averaged(every.z)) for few, every in zip(examples.term_rows, rows.term_rows, strict=True)
    )
    merged = replace(examples, x=averaged(rows.x), offset=averaged(rows.offset[:, None])[:, 0], term_rows=terms)
    return merged, totals, groups[first_rows]
