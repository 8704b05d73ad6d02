"""`python -m enhancer`, for when the `enhancer` script is not on the path."""

import sys

from enhancer.cli import main

if __name__ == "__main__":
    sys.exit(main())
