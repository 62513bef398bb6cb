"""A user's program, written for 0.2.0 and run on it. Never edit it: every later release must run it as it is."""

import json
from pathlib import Path

import surefoot

lookups = []


@surefoot.tool(writes=False)
def get_order(order_id: str) -> dict:
    lookups.append(order_id)
    if order_id == "slow" and lookups.count(order_id) == 1:
        raise TimeoutError
    return {"status": "shipped"}


async def answer(input):
    return get_order(input)["status"]


def main():
    suite = {
        "agent": {"python": f"{__file__}:answer", "mode": "shared"},
        "tasks": [{"input": f"A{n}", "expected": "shipped"} for n in range(8)],
        "conditions": {},
    }
    Path("surefoot.yaml").write_text(json.dumps(suite))

    profile = surefoot.run("surefoot.yaml", name="first")
    assert profile.metrics["accuracy"].value == 1
    found = surefoot.stress("surefoot.yaml", faults=["timeout"])
    assert [(each.at, each.fault, each.harm) for each in found.weaknesses] == [("get_order", "timeout", "crash")]
    hardened = surefoot.harden("surefoot.yaml", output="guarded.yaml")
    assert hardened.verdict == "gain" and Path(hardened.output).name == "guarded.yaml"
    assert surefoot.gate("guarded.yaml", against="surefoot.yaml", seed=1).verdict == "pass"
    assert surefoot.compare(profile, surefoot.run("guarded.yaml")).verdict != "better"
    assert "first" in [run.name for run in surefoot.runs().runs]

    with surefoot.guarded("guarded.yaml", conversation="chat") as guard:
        assert get_order("slow") == {"status": "shipped"} and not guard.blocked
    print("It still works.")


if __name__ == "__main__":
    main()
