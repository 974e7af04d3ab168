"""One step to take next, from what the curves show and how the baselines fare."""

from nnrun.engine.jobs import TAKE_RAW_VALUES
from nnrun.report.analysis import Estimate, Pattern
from nnrun.report.trends import Trend
from nnrun.runs.record import RunRecord
from nnrun.scoring.baselines import CONSTANT, LAST_VALUE, LINEAR, TREES

_USUAL_RATES, _SLIGHT_RISE = (1e-4, 0.03), 0.01


def next_step(
    pattern: Pattern, validation: Trend, record: RunRecord, score: Estimate | None
) -> str:
    rate = record.settings["fit"]["learning_rate"]
    match pattern:
        case "diverging" if isinstance(rate, dict):
            return "Lower the rates of the schedule in `fit.learning_rate` tenfold."
        case "diverging":
            return f"Take smaller steps: `--set fit.learning_rate={rate / 10:g}`."
        case "check the data":
            return "Check that the validation rows are like the training rows, and not easier."
        case _ if (
            score and score.outcome(LAST_VALUE) == "worse" and "forecast" not in record.settings
        ):
            return "The last value tells more than these inputs. Give earlier targets as inputs."
        case _ if score and score.metric == "accuracy" and score.value == 1:
            return (
                "Use the model. No row that it is judged on is wrong, so there is little to gain."
            )
        case "still learning":
            return _go_on(record)
        case _ if score and score.is_undecidable:
            return "Too little is held out to judge. `nnrun crossval` scores every row."
        case _ if score and _nothing_is_found(score):
            empty = "No baseline finds anything in these inputs either. Add or recode some."
            if group := record.settings["split"].get("group"):
                known = f'If new rows will have known values of "{group}"'
                return f"{empty} {known}: `--set split.group=false`."
            mend = _mend_settings(record) if pattern == "stuck" else None
            return f"{empty} If they do hold the answer: {mend}" if mend else empty
        case "overfitting":
            return _hold_back(validation, record)
        case "stuck":
            return _mend_settings(record) or _widen(record)
    if score and score.outcome(TREES) == "worse":
        return f"More epochs will not help. {_widen(record)}"
    if score and score.outcome(LINEAR) == "unclear":
        return "More epochs will not help. Add more telling inputs, or settle for a linear model."
    return "More epochs will not help. Use the model, or try more inputs or a wider network."


def _nothing_is_found(score: Estimate) -> bool:
    """Neither the network nor any baseline is clearly better than a constant."""
    is_a_guess = score.outcome(CONSTANT) in ("unclear", "worse")
    return is_a_guess and not any(each.beats_a_guess for each in score.comparisons)


def _go_on(record: RunRecord) -> str:
    fit = record.settings["fit"]
    if record.stopped_early:
        return "Give EarlyStopping a larger `patience`."
    if record.out_of_time:
        limit = fit.get("time_limit", record.seconds["fit"])
        return f"Give it longer: `--set fit.time_limit={2 * limit:g}`."
    if steps := fit.get("max_steps"):
        return f"Train for longer: `--set fit.max_steps={2 * steps}`, with epochs to match."
    return f"Train for longer: `--set fit.epochs={2 * record.epochs}`."


def _hold_back(validation: Trend, record: RunRecord) -> str:
    if record.kept_epoch < record.epochs:
        remedy = "more Dropout or more rows" if "model" in record.settings else "more rows"
        return f"Early stopping already kept epoch {record.kept_epoch:,}. To gain, add {remedy}."
    if validation.rebound < _SLIGHT_RISE:
        return "Validation loss has hardly risen, so stopping sooner gains little. Add more rows."
    return (
        f"Keep the weights of about epoch {validation.lowest_epoch:,}: "
        "`--set 'fit.callbacks=[EarlyStopping]'`."
    )


def _mend_settings(record: RunRecord) -> str | None:
    settings = record.settings
    rate, layers = settings["fit"]["learning_rate"], settings.get("model", {}).get("layers", [])
    if not isinstance(rate, dict) and not _USUAL_RATES[0] <= rate <= _USUAL_RATES[1]:
        return f"A rate of {rate:g} is unusual. Try `--set fit.learning_rate=0.001`."
    takes_raw = any(layer["type"] in TAKE_RAW_VALUES for layer in layers)
    if layers and settings["preprocess"]["scale"] in ("none", "minmax") and not takes_raw:
        return "Centre the inputs: `--set preprocess.scale=standard`."
    return None


def _widen(record: RunRecord) -> str:
    """Where a baseline shows that the inputs hold more than the network has found."""
    if "model" not in record.settings:
        return "The baseline that wins is the better choice for these rows."
    layers = record.settings["model"].get("layers", [])
    if layers and not any("activation" in layer for layer in layers[:-1]):
        return "Add a hidden layer, such as `{type: Dense, units: 64, activation: relu}`."
    return "Try a wider network, or remove `model` for the default one."
