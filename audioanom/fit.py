"""`python -m audioanom.fit`, the same as `audioanom fit`."""

import sys

from audioanom.cli import main

if __name__ == "__main__":
    sys.exit(main(["fit", *sys.argv[1:]]))
