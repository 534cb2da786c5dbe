"""Trains three tree ensembles on seeded data, for race.py to time on one row and on many.

OpenVINO cannot open them, so race them with `--excuse openvino`.
"""

import argparse
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn import datasets, ensemble

SAMPLES = 2000
FEATURES = 30
ROW_COUNTS = (1, 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    rows, labels = datasets.make_classification(
        SAMPLES, FEATURES, n_informative=FEATURES // 2, n_classes=5, random_state=0
    )
    rows = rows.astype(np.float32)
    estimators = {
        "forest_classifier": ensemble.RandomForestClassifier(),
        "forest_regressor": ensemble.ExtraTreesRegressor(max_features="sqrt"),
        "boosted_regressor": ensemble.GradientBoostingRegressor(
            n_estimators=500, max_depth=6, max_features="sqrt"
        ),
    }
    for name, estimator in estimators.items():
        estimator.set_params(random_state=0).fit(rows, labels)
        options = {"zipmap": False} if name.endswith("classifier") else None
        model = to_onnx(estimator, rows, options=options).SerializeToString()
        for count in ROW_COUNTS:
            (folder / f"{name}_{count}.onnx").write_bytes(model)
            np.savez(folder / f"{name}_{count}.npz", X=rows[:count])


if __name__ == "__main__":
    main()
