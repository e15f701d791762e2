"""The defaults without flags. The referee passes none, so each bundle is built with a generated copy of this file."""

EFFORT = "normal"
ANSWER_EFFORT = "medium"  # of the main command, whose energy is metered
RUNTIME = "onnx"
PROGRESS = True  # a progress bar on a terminal. Off in a bundle: the referee runs it on a terminal, metered
