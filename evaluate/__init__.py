if __name__ == "evaluate":  # `python -m evaluate.words` in a checkout, which need not be installed
    import main  # noqa: F401
