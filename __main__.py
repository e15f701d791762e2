"""The referee's entry (`python3 solution/ VIDEO QUESTIONS`), and `python -m signscout`."""

if __package__:
    from signscout.main import main
else:
    from main import main  # type: ignore[no-redef]

if __name__ == "__main__":
    main()
