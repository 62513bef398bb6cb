"""Finding the line of a failed program's output that names its error."""

import re

from surefoot.records.secrets import SECRETS

_LENGTH = 300
_LATE_LINES = 8  # an error further back than this was most likely survived
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
# What a runtime prints of an error that nothing caught. A Python traceback that was only logged begins further in.
_UNCAUGHT = re.compile(
    r"^Traceback \(most recent call last\):\n  File .*(?:<module>|_run_module_as_main)\n(?: .*\n)*(\S.*)"
    r"|^ +\+-\+-+ 1 -+\n(?: +\| (?:Traceback| ).*\n)* +\| (\S.*)"  # the first of an exception group
    r"|^Exception in thread \"main\" (.+)"  # Java
    r"|^\S.*:\d+\n.*\n *\^+\n\n?(?:<ref \*\d+> )?((?!Node\.js v)[^\s{].*|\{.+)"  # Node, under the line of source
    r"|^((?:panic|fatal error|FATAL ERROR|Fatal Python error): .+)"  # Go, V8 and CPython
    r"|^thread '.*panicked at .*:\n(.+)",  # Rust
    re.M,
)
_IGNORED = re.compile(r"^(?:Exception ignored|Error in atexit).*\n(?:Traceback .*\n(?: .*\n)*.*)?", re.M)
_NOISE = re.compile(
    r"\s*(?:$|at \S|\.\.\. \d+ |[\^~}\])]+,?$|Node\.js v\d|exit status \d|\d+ errors?$|\(Use `node |warnings\.warn"
    r"|npm (?:error|ERR!|notice|warn|WARN)|make(?:\[\d+\])?: \*|error Command failed|info Visit|ELIFECYCLE)"
    r"|.{0,200}?(?:Warning: |\bWARN(?:ING)?\b)"
)
_NAMED = re.compile(r"(?:Uncaught |Unhandled exception\. )?[\w$.]*(?:Error|Exception)(?: \[\w+\])?(?::|$)")
_MENTIONED = re.compile(r"(?!\s).{0,200}?\b(?:error|fatal|exception)\b", re.I)
_NPM = re.compile(r"^npm (?:error|ERR!) (?!code |syscall |path |errno )(\S.*)", re.M)


def crash_cause(stderr: str, stdout: str = "") -> str:
    """An uncaught error, else a late line that names one, else the last line that is no frame, warning or trailer."""
    err, out = (_COLOUR.sub("", SECRETS.remove_from_text(text)).replace("\r\n", "\n") for text in (stderr, stdout))
    said = [line for line in _IGNORED.sub("", err).splitlines() if not _NOISE.match(line)]
    late = [line for line in said if not line[0].isspace()][-_LATE_LINES:]
    lines = (
        [found[found.lastindex or 0] for found in _UNCAUGHT.finditer(err if said else out)]
        or list(filter(_NAMED.match, late))
        or list(filter(_MENTIONED.match, late))[:1]
        or late
        or said
        or _NPM.findall(err)[:1]
        or out.strip().splitlines()
        or err.strip().splitlines()
    )
    return lines[-1].strip()[:_LENGTH] if lines else ""
