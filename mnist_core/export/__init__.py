"""Exports other than the model file: a training command, a prediction script, CSV files and the hand-in."""

lazy from mnist_core.export.csv_export import curves_csv, dataset_csv
lazy from mnist_core.export.hand_in import hand_in_zip, read_hand_in
lazy from mnist_core.export.reproduce import prediction_script, train_command, why_not_remakeable

__all__ = [
    "curves_csv",
    "dataset_csv",
    "hand_in_zip",
    "prediction_script",
    "read_hand_in",
    "train_command",
    "why_not_remakeable",
]
