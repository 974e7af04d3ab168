"""A finished run's answers for its own held-out rows."""

from nnrun.data.examples import table_of
from nnrun.errors import InputError, Problem, refusal
from nnrun.inference.evaluation import Answers
from nnrun.inference.held_out import out_of_fold_answers, stored_answers
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.runs.folder import RunFolder


def own_answers(
    run: RunFolder, preprocessor: Preprocessor, with_cells: bool
) -> tuple[str, Answers]:
    """With the name of their part. Its data is read only for the cells, or if out of fold."""
    if not (part := next((name for name in ("test", "validation") if name in run.metrics), None)):
        raise refusal(run.path, "This run held out no rows. Give labelled rows to score.")
    is_stored = part in run.record.data.rows
    if is_stored and not with_cells:
        return part, Answers(*stored_answers(run, preprocessor.head), table_of(run.path, {}, 0))
    from nnrun.preprocess.units import units_of
    from nnrun.training.reload import prepare_again, reload_experiment

    try:
        prepared, _ = prepare_again(run, *reload_experiment(run, allow_code=True))
    except InputError as error:
        message = "This needs the run's own rows. Restore them, or give other labelled rows."
        raise InputError(*error.problems, Problem(str(run.path), message)) from error
    predicted = stored_answers(run, preprocessor.head)[1] if is_stored else out_of_fold_answers(run)
    rows, units = prepared.rows_of(part), units_of(prepared, part)
    return part, Answers(rows.truth, predicted, rows.examples.table, units.codes if units else None)
