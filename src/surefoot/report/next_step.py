"""What to do after reading a profile."""

import shlex
from pathlib import Path

from surefoot.records import Profile, Run
from surefoot.report.numbers import count


def next_step(
    profile: Profile, run: Run, store: Path | None, *, lacks_verdicts: bool, resume: str | None = None
) -> str:
    """`resume` is the command that carries the work on, where that is not `run --resume`."""

    def command(*words: str) -> str:
        return shlex.join(["surefoot", *words, *(["--store", str(store)] if store else [])])

    resume = resume or (command("run", "--resume", run.id) if run.source == "run" else None)
    if resume and (profile.resumable or profile.trials.total < (profile.planned or 0)):
        return f"Not finished. To go on: {resume}"
    if run.source == "import" and profile.trials.unscored == profile.trials.total:
        return f"To grade these trials: {command('regrade', run.id, '--suite', 'SUITE')}"
    if lacks_verdicts and run.source == "run":
        return f"Mend the grader, rule or task that gave no verdict, then: {command('regrade', run.id)}"
    if not profile.coverage.independent:
        return "Turn the agent's cache off, and run it again."
    failed = profile.trials.failed or profile.broken_rules
    if unchecked := profile.coverage.unchecked_rules:
        misspelt = all(unseen.nearest for unseen in unchecked)
        if not profile.broken_rules:
            then = f"then: {command('regrade', run.id)}" if misspelt else "and run it again."
            return f"Mend the {count(len(unchecked), 'unchecked rule')} as the warning says, {then}"
    if failed:
        return f"To see where it breaks: {command('explain', run.id)}"
    if not profile.trials.passed:
        return f"To read its trials: {command('serve')}"
    return f"To hold a later version to this one: {command('gate', '--against', run.id)}"
