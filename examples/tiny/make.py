"""Writes the files that the getting-started pages use. It needs the onnx package."""

import numpy as np
import onnx

MODEL = """
<ir_version: 10, opset_import: ["": 21]>
tiny (float[batch, 3] features) => (float[batch, 2] scores)
<float[3, 2] weights = {1, 0, 0, 1, 0, 2}>
{
    scores = MatMul(features, weights)
}
"""

onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
np.save("features.npy", np.array([[1, 2, 3]], np.float32))
