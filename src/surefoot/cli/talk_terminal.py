"""The terminal's side of `surefoot talk`: it shows each part of a conversation, and reads the person's moves."""

import sys

from surefoot.cli import common, streams
from surefoot.errors import InputError, suggest
from surefoot.report import numbers
from surefoot.report import talk as words
from surefoot.report.conversation import EventPrinter
from surefoot.report.text import one_line
from surefoot.report.wording import sentence
from surefoot.runner.conversation.live import Part
from surefoot.runner.conversation.person import HumanUser
from surefoot.runner.conversation.talk_session import TalkSession

HELP = {
    "/accept": "/accept              the work is good enough",
    "/quit": "/quit                give up on it",
    "/raise": "/raise NAME MESSAGE  send a message that brings up one of the task's requirements",
    "/checks": "/checks              show the requirements, and which of them hold",
    "/help": "/help                list these",
}


class TalkTerminal:
    def __init__(self, host: TalkSession) -> None:
        self._host = host
        self._printer = EventPrinter(common.console())
        self._typed = sys.stdin is not None and sys.stdin.isatty()
        self._seen = self._lines = 0
        streams.prepare_input(self._typed)

    def hold(self, id: str) -> bool:
        """One conversation, to its end. False if the input ended first."""
        talk, self._seen = self._host.begin(id), 0
        try:
            while self._follow(talk) and (line := self._read()) is not None:
                try:
                    self._handle(talk, line)
                except InputError as error:
                    if not self._typed:  # the lines after it were written for a conversation that went otherwise
                        raise InputError(f"line {self._lines} of the input: {error}") from None
                    common.say(f"Error: {error}")
            return talk.state == "ended"
        finally:
            self._host.interrupt(talk)
            self._follow(talk, to_end=True)

    def _follow(self, talk: HumanUser, *, to_end: bool = False) -> bool:
        """Show what happens until it is the person's move. False if there will be none."""
        while True:
            self._seen, state, parts = talk.since(self._seen)
            for part in parts:
                self._show(talk, part)
            if state == "ended" or (state == "waiting" and not to_end):
                return state == "waiting"
            talk.wait(self._seen)

    def _show(self, talk: HumanUser, part: Part) -> None:
        line = self._printer.line
        if part.kind == "message":
            if not (self._typed and part.number):
                line(f"\nYou: {part.value}", "bold")
            if self._typed:
                line("The agent is working…", "dim")
        elif part.kind == "reply":
            line(f"\nAgent, turn {part.number // 2 + 1}:", "bold cyan")
            self._printer.block(part.value or "(It said nothing.)")
            if talk.has_work:
                line(f"Its work is in {talk.workspace} until the conversation ends.", "dim")
            if not talk.turns_left:
                line("That was the last turn: /accept or /quit.", "dim")
            elif self._typed:
                line(f"Reply, /accept, /quit or /help. {numbers.count(talk.turns_left, 'turn')} left.", "dim")
        else:
            line(f"\n{words.ending(talk.record)}", "bold")
            if part.value:
                line(sentence(part.value), "red")
            if talk.record:
                self._checks(talk)
                line(words.bill(talk.record), "dim")

    def _checks(self, talk: HumanUser) -> None:
        for check in talk.record.turns[-1].checks if talk.record and talk.record.turns else ():
            reason = f" ({one_line(check.reason)})" if check.reason and not check.passed else ""
            self._printer.line(f"  {one_line(check.grader)}: {words.verdict(check)}{reason}")

    def _handle(self, talk: HumanUser, line: str) -> None:
        command, rest = [*line.split(maxsplit=1), "", ""][:2]
        if not (command.startswith("/") and command[1:].isalpha()):  # a message may start with a path
            if line:
                talk.say(line)
        elif command not in HELP:
            raise InputError(f"{command} is not a command. {suggest(command, HELP)}")
        elif command == "/raise":
            names = sorted((each.name for each in talk.task.requirements), key=len, reverse=True)  # may hold spaces
            name = next((name for name in names if f"{rest} ".startswith((f"{name} ", f"{name}\n"))), None)
            if not rest or rest == name:
                raise InputError("name a requirement and then write the message. /checks lists them.")
            name = name or rest.split()[0]
            talk.say(rest.removeprefix(name), name)
        elif rest:
            raise InputError(f"{command} stands alone. Write it without the rest.")
        elif command == "/accept":
            talk.accept()
        elif command == "/quit":
            talk.give_up()
        elif command == "/help":
            common.say("\n".join([*HELP.values(), "End a line with \\ to go on. Ctrl-D leaves, keeping the turns."]))
        elif talk.task.requirements:
            self._checks(talk)
        else:
            common.say("The task lists no requirements.")

    def _read(self) -> str | None:
        """None at the end of the input."""
        lines: list[str] = []
        while sys.stdin is not None:
            try:
                line = input(("… " if lines else "You: ") if self._typed else "").rstrip()
            except EOFError:
                break
            self._lines += 1
            lines.append(line.removesuffix("\\"))
            if not line.endswith("\\"):
                break
        return "\n".join(lines).strip() if lines else None
