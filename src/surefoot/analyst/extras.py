"""The message for a user who has not installed the analyst's optional libraries."""

import shlex
import sys


def install_line(requirement: str = "surefoot[analyst]") -> str:
    return f'{shlex.quote(sys.executable)} -m pip install "{requirement}"'
