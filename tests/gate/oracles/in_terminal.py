"""Runs a command on a pseudo-terminal, and prints what it wrote there."""

import os
import pty
import sys

sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))
