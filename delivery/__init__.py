if __name__ == "delivery":  # `python -m delivery.bundle` in a checkout, which need not be installed
    import main  # noqa: F401
