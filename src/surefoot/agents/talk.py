"""How an agent is taken through the turns of a conversation."""

from collections.abc import Awaitable, Callable

from surefoot.agents.result import Result
from surefoot.taps.trial import Cue

# Hears the answer to a turn, with the state as it then stands. Gives the next turn, or None at the end.
Talk = Callable[[Result], Awaitable[Cue | None]]


async def take_turns(first: Cue, turn: Callable[[Cue], Awaitable[Result]], talk: Talk | None) -> Result:
    """The result of the last turn. Without `talk` there is only one."""
    result = await turn(first)
    while talk and result.ending == "answered" and (cue := await talk(result)):
        result = await turn(cue)
    return result
