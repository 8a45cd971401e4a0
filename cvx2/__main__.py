"""`python -m cvx2` is the `cvx2` command."""

import sys

from cvx2.cli import main

if __name__ == "__main__":
    sys.exit(main())
