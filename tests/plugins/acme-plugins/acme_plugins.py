"""A package of plugins, which uses only what `surefoot.extend` exports."""

from surefoot.extend import FaultPlugin, GraderPlugin, ImporterPlugin, RulePlugin, WirePlugin


class WordLimit(GraderPlugin):
    most: int = 50

    def grade(self, task, record):
        words = len(str(record.output).split())
        return words <= self.most, f"{words} words"


class RefundCap(RulePlugin):
    dollars: float

    def check(self, task, record):
        paid = sum(call.arguments["amount"] for call in record.tool_calls if call.name == "refund" and call.ran)
        return paid <= self.dollars or f"refunded ${paid:g}"


class AcmeLog(ImporterPlugin):
    endings = (".acme",)  # the default is .json and .jsonl

    def detect(self, path):
        with path.open("rb") as file:
            return file.read(5) == b"ACME\n"

    def read(self, path):
        for line in path.read_text().splitlines()[1:]:
            task, verdict, answer = line.split("|")
            yield {"task": task, "outcome": "passed" if verdict == "ok" else "failed", "output": answer}


class Stale(FaultPlugin):
    model_reply = "I cannot help with that."

    def tool_result(self, result):
        return result | {"status": "pending"} if isinstance(result, dict) else result


class Forbidden(FaultPlugin):
    model_error = (403, "This region is not served.")

    def tool_error(self):
        return PermissionError("the token has expired")


class Acme(WirePlugin):
    path = "/models/{model}/generate"  # after the provider's base_url

    def headers(self, key):  # the default sends a bearer token
        return {"Acme-Key": key or ""}

    def request(self, chat):
        return {"turns": [[message["role"], message["content"]] for message in chat["messages"]]}

    def reply(self, body):
        usage = {"prompt_tokens": body["read"], "completion_tokens": body["wrote"]}
        return {"choices": [{"message": {"content": body["text"]}}], "usage": usage}
