"""From a suite's `agent` to the agent itself, and to where the gateway sends its calls."""

import os
from pathlib import Path

from surefoot.agents.base import Agent
from surefoot.agents.command import CommandAgent
from surefoot.agents.http import HttpAgent
from surefoot.agents.program import ProgramSource
from surefoot.agents.shared import SharedAgent
from surefoot.agents.stateful import Stateful
from surefoot.agents.worker import WorkerAgent
from surefoot.models.client import ModelClient
from surefoot.runner.scratch import Scratch
from surefoot.suite import Suite
from surefoot.suite.conversations import UserOptions
from surefoot.taps.gateway import Gateway, Router


def agent_of(suite: Suite, scratch: Scratch, gateway: Gateway, working_folder: Path | None) -> Agent:
    """Not yet open."""
    options, state = suite.settings.agent, suite.settings.state
    if options.python is not None:
        source = ProgramSource(options.python, options.params, state)
        if options.mode == "shared":
            return SharedAgent(source, suite.load)
        return WorkerAgent(source, suite.folder.resolve(), gateway, working_folder)
    agent: Agent
    if options.command is not None:
        withheld = scratch.withheld()
        agent = CommandAgent(
            options, scratch.site, gateway, spare=scratch.root, withheld=withheld, brought=scratch.brought
        )
    else:
        agent = HttpAgent(options, gateway)
    return agent if state is None else Stateful(agent, state, suite.load)


def routing_of(suite: Suite, model_client: ModelClient) -> Router:
    settings, prompts = suite.settings, suite.settings.conditions.prompts
    user = settings.user.model if isinstance(settings.user, UserOptions) else None
    ours = [name for name in (settings.judge, prompts and prompts.model, user) if name]
    agent = settings.agent
    named = [str(agent.python).rpartition(":")[0], *agent.words()]
    homes = [file.resolve().parent for name in named if os.path.isfile(file := suite.folder / name)]  # noqa: PTH113
    forced = suite.overrides.model is not None
    return Router(model_client, settings.model, forced=forced, ours=ours, homes=[*homes, Path.cwd()])
