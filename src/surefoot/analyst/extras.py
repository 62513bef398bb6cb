"""What to tell a user whose Python lacks a library."""

import shlex
import sys


def install_line(requirement: str = "surefoot[analyst]") -> str:
    return f'{shlex.quote(sys.executable)} -m pip install "{requirement}"'
