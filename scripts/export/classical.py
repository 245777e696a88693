"""Trains scikit-learn, XGBoost and LightGBM models, and converts them as their users would.

Each is written as NAME.onnx, with rows to run it on as NAME.npy. Those named *-500 are for the benchmark.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import (
    calibration,
    compose,
    datasets,
    decomposition,
    ensemble,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline

from tests.support.ingot_cli import Array

Case = tuple[str, Any, Array, Array]


def scaled(model: Any) -> Any:
    return make_pipeline(preprocessing.StandardScaler(), model)


def classifiers() -> dict[str, Any]:
    return {
        "logistic": scaled(linear_model.LogisticRegression()),
        "linear-svc": svm.LinearSVC(),
        "sgd": scaled(linear_model.SGDClassifier(loss="log_loss")),
        "svc": svm.SVC(),
        "svc-probabilities": scaled(svm.SVC(probability=True)),
        "svc-poly": scaled(svm.SVC(kernel="poly")),
        "tree": tree.DecisionTreeClassifier(),
        "forest": ensemble.RandomForestClassifier(30),
        "extra-trees": ensemble.ExtraTreesClassifier(30),
        "boosting": ensemble.GradientBoostingClassifier(n_estimators=30),
        "adaboost": ensemble.AdaBoostClassifier(n_estimators=10),
        "naive-bayes": naive_bayes.GaussianNB(),
        "neighbours": scaled(neighbors.KNeighborsClassifier()),
        "mlp": scaled(neural_network.MLPClassifier(max_iter=50)),
        "calibrated": scaled(calibration.CalibratedClassifierCV(svm.LinearSVC())),
        "pca": make_pipeline(preprocessing.Normalizer(), decomposition.PCA(3), linear_model.LogisticRegression()),
    }


def regressors() -> dict[str, Any]:
    return {
        "ridge": linear_model.Ridge(),
        "svr": svm.SVR(),
        "svr-linear": svm.SVR(kernel="linear"),
        "forest": ensemble.RandomForestRegressor(30),
        "boosting": ensemble.GradientBoostingRegressor(),
        "one-class": svm.OneClassSVM(),
        "isolation": ensemble.IsolationForest(n_estimators=5),
        "xgboost": xgboost.XGBRegressor(n_estimators=30),
        "lightgbm": lightgbm.LGBMRegressor(n_estimators=30, verbose=-1),
    }


def cases() -> Iterator[Case]:
    cancer, wine = datasets.load_breast_cancer(), datasets.load_wine()
    for kind, data, labels in (
        ("binary", cancer, cancer.target * 3 + 2),
        ("named", wine, wine.target_names[wine.target]),
    ):
        yield from ((f"{name}-{kind}", model, data.data, labels) for name, model in classifiers().items())
        holes = np.where(np.random.default_rng(0).random(data.data.shape) < 0.1, np.nan, data.data)
        yield f"imputed-{kind}", make_pipeline(impute.SimpleImputer(), scaled(svm.SVC())), holes, labels
        yield f"xgboost-{kind}", xgboost.XGBClassifier(n_estimators=30), holes, data.target
        yield f"lightgbm-{kind}", lightgbm.LGBMClassifier(n_estimators=30, verbose=-1), holes, labels
    x, y = datasets.load_diabetes(return_X_y=True)
    yield from ((f"{name}-regression", model, x, y) for name, model in regressors().items())
    columns = [
        ("kinds", preprocessing.OneHotEncoder(), [1]),
        ("bins", preprocessing.KBinsDiscretizer(encode="onehot-dense"), [0, 2]),
    ]
    steps = compose.ColumnTransformer([*columns, ("rest", preprocessing.MinMaxScaler(), [3, 4])])
    yield "columns-regression", make_pipeline(steps, linear_model.Ridge()), np.round(x * 40), y
    x, y = datasets.make_classification(10_000, 40, n_informative=20, random_state=0)
    yield "random-forest-500", ensemble.RandomForestClassifier(500, n_jobs=-1), x, y
    yield "xgboost-500", xgboost.XGBClassifier(n_estimators=500), x, y
    yield "lightgbm-500", lightgbm.LGBMClassifier(n_estimators=500, verbose=-1), x, y
    x, y = datasets.load_digits(return_X_y=True)
    yield "digits-forest-500", ensemble.RandomForestClassifier(500, n_jobs=-1), x, y


def converted(model: Any, x: Array) -> Any:
    inputs = [("X", FloatTensorType([None, x.shape[1]]))]
    if isinstance(model, xgboost.XGBModel):
        return onnxmltools.convert_xgboost(model, initial_types=inputs)
    if isinstance(model, lightgbm.LGBMModel):
        return onnxmltools.convert_lightgbm(model, initial_types=inputs)
    return skl2onnx.to_onnx(model, x[:1], target_opset={"": 18, "ai.onnx.ml": 3})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, model, rows, y in cases():
        if not (folder / f"{name}.npy").exists():
            print(f"training {name}", flush=True)
            # Every fourth row is new to the model.
            x, is_seen = rows.astype(np.float32), np.arange(len(y)) % 4 != 0
            onnx.save(converted(model.fit(x[is_seen], y[is_seen]), x), folder / f"{name}.onnx")
            np.save(folder / f"{name}.npy", x[:1000])


if __name__ == "__main__":
    main()
