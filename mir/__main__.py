"""`python -m mir` is the `gmir` command."""

import sys

from mir.cli import main

sys.exit(main())
