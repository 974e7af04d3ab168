"""The `report.html` of a sweep or a cross-validation."""

from pathlib import Path

from nnrun.report import study_plots
from nnrun.report.analysis import Plot
from nnrun.report.page import first_predictions
from nnrun.report.plots import finished
from nnrun.report.rendering import write_page
from nnrun.runs import folder, studies
from nnrun.runs.studies import StudyFolder
from nnrun.settings import setting_text


def write_study_page(study: StudyFolder) -> Path:
    record, best = study.record, study.path / studies.BEST_CONFIG
    run = next((run for run in study.runs() if (run.path / folder.RECORD).is_file()), None)
    classes = len(run.record.data.classes) if run else 0
    return write_page(
        study.path / folder.REPORT,
        "study.html",
        record=record,
        folder=study.path.absolute().name,
        plots=_plots(study),
        setting_text=setting_text,
        predictions=first_predictions(study.path / studies.OUT_OF_FOLD, classes),
        config=best.read_text("utf-8", "replace") if best.is_file() else "",
    )


def _plots(study: StudyFolder) -> list[Plot]:
    record = study.record
    if record.standings:
        keys = record.keys[: study_plots.MOST_PANELS] or ["seed"]
        return [  # one by one, so that a phone can show each at full size
            finished(study_plots.settings_figure(record, [key]), f"settings_{at}", "training", "")
            for at, key in enumerate(keys, 1)
        ]
    if not record.fold_scores:
        return []
    study_plots.plot_folds(record, path := study.path / studies.FOLDS_PLOT)
    caption = f"The {record.metric} of each fold, on the rows that it left out."
    return [Plot(name=path.stem, section="training", caption=caption, png=path.read_bytes())]
