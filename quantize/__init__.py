import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # effective only if set before onnxruntime is imported
if __name__ == "quantize":  # `python -m quantize` in a checkout, which need not be installed
    import main  # noqa: F401
