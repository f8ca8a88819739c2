"""The options of `monitor` that go to its outputs, under the names that `Outputs` takes."""

from .options import together

outputs_options = together()
