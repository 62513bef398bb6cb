"""Decides whose fault a Harbor trial's exception was. The names are from Harbor's models/trial/error_policy.py."""

import re
from typing import Any

from surefoot.importers.base import ImportOptions
from surefoot.importers.outcomes import LoggedEnding, ended, is_providers, is_rejection

_PROVIDERS = re.compile(
    r"(Unknown)?Api\w*Error|(NetworkConnection|AgentAuthentication|ModelNotFound|PermissionDenied|NotFound)Error|Timeout"
)
_AGENTS = re.compile(r"(AgentTimeout|AgentSafetyRefusal|ContentPolicyViolation|(Context|Output)\w+Exceeded)Error")
_SETUP = re.compile(
    r"(EnvironmentStartTimeout|SandboxBuildFailed|AgentSetupTimeout|Healthcheck|SSHAccess|GKE\w+|RuntimeRequest"
    r"|AddTestsDir|DownloadVerifierDir|Cancelled)Error"
)
# The agent's own work can hang or break the tests, so these are failures.
_VERIFIER = re.compile(r"(Verifier|RewardFile)\w+Error")


def ended_by(result: dict[str, Any], reward: Any, options: ImportOptions) -> LoggedEnding:
    phases = [result, *(result.get("step_results") or ())]
    thrown = [phase["exception_info"] for phase in phases if phase.get("exception_info")]
    if not thrown:
        return ended(reward, None, options, grader="verifier")
    ran = not result.get("environment_setup") or any(p.get("agent_execution") or p.get("agent_result") for p in phases)
    cause = next((each for each in thrown if _is_setup(each) or _is_providers(each)), thrown[0])
    harness = not ran or _is_setup(cause)
    error = ": ".join(filter(None, (cause.get("exception_type"), cause.get("exception_message"))))
    reward = None if result.get("reward_valid") is False else reward
    end = ended(reward, error, options, grader="verifier", provider=harness or _is_providers(cause))
    if end.ending == "outage" and harness:
        return end._replace(ending="harness")
    if end.ending == "limit" and not _AGENTS.fullmatch(cause.get("exception_type") or ""):
        return end._replace(ending="crashed")  # the word was in a command's output, or the limit was the verifier's
    return end


def is_verifiers(end: LoggedEnding) -> bool:
    return end.outcome == "failed" and not end.grades and bool(_VERIFIER.match(end.error or ""))


def _is_setup(thrown: dict[str, Any]) -> bool:
    return bool(_SETUP.fullmatch(thrown.get("exception_type") or ""))


def _is_providers(thrown: dict[str, Any]) -> bool:
    kind, message = thrown.get("exception_type") or "", thrown.get("exception_message") or ""
    if kind == "NonZeroAgentExitCodeError":
        # Releases that write a policy have already sorted providers' errors out. Before the output stands the command,
        # which holds the task's own words.
        return "policy" not in thrown and is_providers(message.partition("\nstdout:")[2] or message)
    if _PROVIDERS.fullmatch(kind):
        return kind != "ApiError" or not is_rejection(message)
    return not _AGENTS.fullmatch(kind) and is_providers(f"{kind}: {message}")
