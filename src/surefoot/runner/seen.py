"""What a command's trials have shown so far, and the warnings that follow from it."""


class RunWarnings:
    def __init__(self) -> None:
        self.traffic = False  # of a model or an MCP server, in any trial
        self.bad_confidence: str | None = None
        self.no_confidence: str | None = None  # why it could not be asked for

    def warnings(self) -> list[str]:
        found = []
        if self.no_confidence is not None:
            found.append(f"Asking for confidence failed ({self.no_confidence}).")
        if self.bad_confidence is not None:
            found.append(
                f"The agent stated a confidence of {self.bad_confidence}, which was ignored. State one from 0 to 1."
            )
        return found
