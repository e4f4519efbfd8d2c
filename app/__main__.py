"""`python -m toonfit`."""

from toonfit.cli import main

if __name__ == "__main__":
    main()
