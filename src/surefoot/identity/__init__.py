"""Whether the agent, graders, rules, state or tasks have changed, with the local code and files that they use.

There are two questions, whose mistakes cost differently:

- What changed between two runs? `changes` names it, and blames a part only for what that part uses, since a false
  "the graders changed" would refuse a sound comparison. Resume, compare, gate and import ask this.
- Is everything still the same, so that stored trials may stand in for new ones? `fingerprints` covers all that is
  near the agent, since a false "yes" would pass a changed agent. Gate, tune and replay ask this.
"""

from surefoot.identity.changes import (
    Changes,
    Identity,
    changes,
    code_digest,
    differences,
    foreign_imports,
    grading_changes,
    identity_of,
    is_as_imported,
    task_changes,
    with_outputs_of,
    without_outputs,
)
from surefoot.identity.in_memory import is_in_memory
from surefoot.identity.surroundings import fingerprints

__all__ = [
    "Changes", "Identity", "changes", "code_digest", "differences", "fingerprints", "foreign_imports",
    "grading_changes", "identity_of", "is_as_imported", "is_in_memory", "task_changes",
    "with_outputs_of", "without_outputs",
]  # fmt: skip
