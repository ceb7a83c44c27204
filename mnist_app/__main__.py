"""`python -m mnist_app` is the same as `digit-lab`."""

import sys

from mnist_app.cli.main import main

sys.exit(main())
