import sys

from streamdet.cli.main import main

sys.exit(main())
