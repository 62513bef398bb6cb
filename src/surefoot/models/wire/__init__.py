"""Wire formats. A built-in one is a file that implements `Wire`, and a line in this table."""

from surefoot.extend import WirePlugin
from surefoot.models.wire.base import Json, Reply, ToolSpec, Turn, Wire
from surefoot.models.wire.chat import Chat
from surefoot.models.wire.messages import Messages
from surefoot.models.wire.responses import Responses
from surefoot.plugins import Plugin, Registry

WIRES: dict[str, Wire] = {
    "chat": Chat(),
    "responses": Responses(),
    "messages": Messages(),
}

# A plugin translates from and to Chat Completions: see models/translation.py.
WIRE_FORMATS = Registry[Wire | Plugin](
    "format", "surefoot.wires", WIRES, WirePlugin, ("request", "reply"), lambda it: it
)

__all__ = ["WIRES", "WIRE_FORMATS", "Json", "Reply", "ToolSpec", "Turn", "Wire"]
