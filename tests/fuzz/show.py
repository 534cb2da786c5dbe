"""Prints inputs of the model fuzzer as text: python tests/fuzz/show.py FILE..."""

import sys
from pathlib import Path

import onnx
from google.protobuf.unknown_fields import UnknownFieldSet
from onnx import numpy_helper

MODEL_FEED = 1000  # as in message.h


def tensor_text(tensor):
    try:
        return f"{tensor.name} = {numpy_helper.to_array(tensor)!r}"
    except (ValueError, TypeError, KeyError):
        return f"{tensor.name} is not valid"


def show(contents):
    proto = onnx.ModelProto.FromString(contents)
    print(onnx.printer.to_text(proto))
    for field in UnknownFieldSet(proto):
        if field.field_number == MODEL_FEED:
            print("feed", tensor_text(onnx.TensorProto.FromString(field.data)))
        else:
            print("field", field.field_number, "=", field.data)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        show(Path(name).read_bytes())
