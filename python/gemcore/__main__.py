"""`python -m gemcore` is the `gemcore` command."""

import sys

from gemcore.cli import main

sys.exit(main())
