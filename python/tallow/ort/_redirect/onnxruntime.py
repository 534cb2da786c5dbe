"""What `import onnxruntime` finds in a child of a process that has called `install`."""

import sys

import tallow.ort

# An import gives whatever it finds under the name in sys.modules when this file ends.
del sys.modules[__name__]
tallow.ort.install()
