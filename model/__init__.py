if __name__ == "model":  # `python -m model.train` in a checkout, which need not be installed
    import main  # noqa: F401
