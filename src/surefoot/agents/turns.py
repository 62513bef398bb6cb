"""How an agent is taken through the turns of a conversation."""

from collections.abc import Awaitable, Callable

from surefoot.agents.result import AgentResult
from surefoot.taps.channel import TurnInput

# Hears the answer to a turn, with the state as it then stands. Gives the next turn, or None at the end.
NextTurn = Callable[[AgentResult], Awaitable[TurnInput | None]]


async def take_turns(
    first: TurnInput, turn: Callable[[TurnInput], Awaitable[AgentResult]], talk: NextTurn | None
) -> AgentResult:
    """The result of the last turn. Without `talk` there is only one."""
    result = await turn(first)
    while talk and result.ending == "answered" and (turn_input := await talk(result)):
        result = await turn(turn_input)
    return result
