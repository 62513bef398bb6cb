"""ATIF, Harbor, Terminal-Bench and HAL."""

import json

from parts import public_data
from project import events
from pytest import approx


def imported(project, files, *arguments):
    for name, content in files.items():
        project.write(name, content if isinstance(content, str) else json.dumps(content))
    return project.cli("import", *arguments, "--json").json["runs"]


def trajectory(*, copied=(), **more):
    step = {
        "source": "agent",
        "message": "Looking",
        "tool_calls": [{"tool_call_id": "c", "function_name": "bash", "arguments": {"command": "ls"}}],
        "observation": {"results": [{"source_call_id": "c", "content": "a.txt"}]},
        "metrics": {"prompt_tokens": 100, "completion_tokens": 10, "cost_usd": 0.25},
    }
    steps = [{"source": "user", "message": "List it"}, *(step | {"is_copied_context": True} for _ in copied), step]
    return {"schema_version": "ATIF-v1.6", "agent": {"name": "bot", "model_name": "acme/big"}, "steps": steps} | more


def test_a_continuation_is_joined_even_when_it_is_named_too(project):
    files = {
        "trajectory.json": trajectory(continued_trajectory_ref="trajectory.cont-1.json"),
        "trajectory.cont-1.json": trajectory(copied=[1]),
    }
    imported(project, files, *files)
    [trial] = project.trials()
    assert (trial["outcome"], trial["usage"]["total_tokens"], trial["usage"]["cost"]) == ("unscored", 220, 0.5)
    assert [call["result"] for call in events(trial, "tool_call")] == ["a.txt", "a.txt"]


def test_real_trajectories_give_their_known_counts(project):
    _, terminus = imported(project, {}, public_data("logs/atif"))
    assert (terminus["trials"]["total"], terminus["usage"]["input_tokens"]) == (1, 7802)
    imported(project, {}, public_data("logs/atif/openhands_hello-world.trajectory.json"))
    [trial] = project.trials()
    usage = trial["usage"]
    assert (trial["outcome"], trial["tool_call_count"]) == ("unscored", 2)
    assert (usage["input_tokens"], usage["output_tokens"], usage["cost"]) == (220, 80, approx(0.00135))


def test_a_harbor_job_counts_each_trial_once_whatever_is_null(project):
    def result(task, reward, error=None, spent=None):
        return {
            "task_name": task,
            "trial_name": f"{task}__x",
            "agent_info": {"name": "bot", "model_info": {"name": "big", "provider": "acme"}},
            "agent_result": spent,
            "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
            "exception_info": error and {"exception_type": error, "exception_message": None},
        }

    files = {
        "job/result.json": {"n_total_trials": 4, "stats": {}},
        "job/a/result.json": result("a", 1.0, "AgentTimeoutError"),
        "job/a/agent/trajectory.json": trajectory(),
        "job/b/result.json": result("b", 0, spent={"n_input_tokens": 7, "n_output_tokens": 2, "cost_usd": None}),
        "job/c/result.json": result("c", None, "RateLimitError"),
        "job/d/result.json": result("d", None, "AgentTimeoutError"),
        "job/d/agent/trajectory.json": json.dumps(trajectory())[:-30],
    }
    [run] = imported(project, files, "job")
    assert run["name"] == "bot (acme/big)"
    assert any("no transcript" in warning for warning in run["warnings"])
    assert [
        (t["outcome"], t["ending"], t["usage"]["total_tokens"], t["usage"]["cost"], t["tool_call_count"])
        for t in project.trials()
    ] == [
        ("passed", "answered", 110, 0.25, 1),
        ("failed", "answered", 9, None, None),
        ("unscored", "outage", None, None, None),
        ("failed", "limit", None, None, None),
    ]


def test_an_unfinished_harbor_trial_is_warned_of_and_makes_no_run_of_its_own(project):
    result = {"task_name": "a", "trial_name": "a__x", "verifier_result": {"rewards": {"reward": 1}}}
    files = {
        "job/result.json": {"n_total_trials": 2},
        "job/a/result.json": result,
        "job/b/agent/trajectory.json": trajectory(),
    }
    [run] = imported(project, files, "job")
    assert any("planned 2 trials, and has results for 1" in warning for warning in run["warnings"])


def test_a_harbor_exception_is_judged_by_its_type_and_not_by_the_words_of_the_task(project):
    def result(kind, message="", reward=0, **more):
        thrown = {"exception_type": kind, "exception_message": message} | more.pop("thrown", {})
        ran = {"environment_setup": {"started_at": "2026-01-01"}, "agent_execution": {"started_at": "2026-01-01"}}
        return {"verifier_result": {"rewards": {"reward": reward}}, "exception_info": thrown} | ran | more

    exited = "NonZeroAgentExitCodeError"
    cases = [
        (result("ApiUsageLimitError"), "unscored", "outage"),
        (result("ApiResponseStalledError", reward=1, reward_valid=False), "unscored", "outage"),
        (result(exited, "Command failed: bot 'add a rate limit'\nstdout: KeyError"), "failed", "crashed"),
        (result(exited, "Command failed: bot\nstdout: API Error: 529"), "unscored", "outage"),
        (result(exited, "Command failed: bot\nstdout: got HTTP 503", thrown={"policy": {}}), "failed", "crashed"),
        (result("ContextWindowExceededError", "API Error: 400"), "failed", "crashed"),
        (result("BadRequestError", "Your credit balance is too low"), "unscored", "outage"),
        (result("ClientError", "ThrottlingException: Too many tokens"), "unscored", "outage"),
        (result("RuntimeError", "compose failed", agent_execution=None), "unscored", "harness"),
        (result("CancelledError"), "unscored", "harness"),
        (result("VerifierTimeoutError", verifier_result=None), "failed", "crashed"),
    ]
    files = {
        f"job/{n:02}/result.json": {"task_name": f"{n:02}", "trial_name": "x"} | case[0] for n, case in enumerate(cases)
    }
    imported(project, files, "job")
    assert [(t["outcome"], t["ending"]) for t in project.trials()] == [case[1:] for case in cases]


def test_a_harbor_task_with_steps_is_one_trial_with_their_sums_and_each_effort_is_an_agent(project):
    def step(name, **more):
        timing = {"started_at": "2026-01-01T00:00:00Z", "finished_at": "2026-01-01T00:00:30Z"}
        spent = {"n_input_tokens": 150, "n_output_tokens": 10, "cost_usd": 0.5}
        return {"step_name": name, "agent_result": spent, "agent_execution": timing} | more

    steps = [step("one"), step("two", exception_info={"exception_type": "AgentTimeoutError"})]
    files = {}
    for effort in ("high", "low"):
        config = {"agent": {"name": "bot", "kwargs": {"reasoning_effort": effort, "api_key": "hidden"}}}
        result = {"task_name": "a", "trial_name": "x", "verifier_result": None, "config": config, "step_results": steps}
        files[f"job/{effort}/result.json"] = result
        files |= {f"job/{effort}/steps/{name}/agent/trajectory.json": trajectory() for name in ("one", "two")}
    runs = imported(project, files, "job")
    assert [run["name"] for run in runs] == [f"bot (acme/big, reasoning_effort={each})" for each in ("high", "low")]
    [t] = project.trials(runs[0]["run"])
    assert (t["outcome"], t["ending"], t["seconds"], t["tool_call_count"]) == ("failed", "limit", 60, 2)
    assert (t["usage"]["total_tokens"], t["usage"]["cost"]) == (320, 1)


def test_terminal_bench_folders_are_repeats_and_zero_tokens_are_unknown(project):
    files = {}
    for folder, resolved, mode in (
        ("1", True, "unset"),
        ("2", None, "unset"),
        ("3", None, "agent_installation_failed"),
    ):
        result = {"task_id": "a", "is_resolved": resolved, "failure_mode": mode}
        result |= {"total_input_tokens": 0, "total_output_tokens": 0}
        result |= {"agent_started_at": "2025-01-01T00:00:00+00:00", "agent_ended_at": "2025-01-01T00:01:00+00:00"}
        files[f"runs/{folder}/results.json"] = {"results": [result], "accuracy": float(bool(resolved))}
        files[f"runs/{folder}/a/a.1-of-1/results.json"] = result
        files[f"runs/{folder}/run_metadata.json"] = {"agent_name": "terminus", "model_name": "acme/big"}
    [run] = imported(project, files, "runs")
    assert run["name"] == "terminus (acme/big)"
    assert [(t["repeat"], t["outcome"], t["usage"]["total_tokens"], t["seconds"]) for t in project.trials()] == [
        (0, "passed", None, 60),
        (1, "failed", None, 60),
        (2, "unscored", None, 60),
    ]


def test_hals_total_cost_is_not_spread_over_tasks(project):
    call = {
        "id": "above",
        "weave_task_id": "0",
        "summary": {"usage": {"big": {"prompt_tokens": 30, "completion_tokens": 3}}},
    }
    upload = {
        "config": {"agent_name": "bot"},
        "results": {
            "successful_tasks": ["0"],
            "failed_tasks": [1],
            "total_cost": 2.5,
            "latencies": {"0": {"total_time": 8.0}},
        },
        "raw_eval_results": {"0": {"reward": 1, "confidence": 0.9, "taken_actions": [{"name": "look", "kwargs": {}}]}},
        "raw_logging_results": [call, call | {"id": "below", "parent_id": "above"}],
    }
    [run] = imported(project, {"x_UPLOAD.json": upload}, "x_UPLOAD.json")
    assert any("$2.50" in warning for warning in run["warnings"])
    assert [
        (
            t["outcome"],
            t["confidence"],
            t["seconds"],
            t["tool_call_count"],
            t["usage"]["total_tokens"],
            t["usage"]["cost"],
        )
        for t in project.trials()
    ] == [("passed", 0.9, 8, 1, 33, None), ("failed", None, None, None, None, None)]


def test_hals_benchmarks_stay_apart_and_lose_neither_an_empty_patch_nor_a_killed_tasks_tokens(project):
    def upload(benchmark, results, raw, calls=()):
        config = {"agent_name": "bot", "benchmark_name": benchmark}
        return {"config": config, "results": results, "raw_eval_results": raw, "raw_logging_results": calls}

    times = {"weave_task_id": "0", "started_at": "2026-01-01T00:00:00", "ended_at": "2026-01-01T00:00:07"}
    briefed = {"messages": [{"role": "system", "content": "You are a user interacting with an agent. Book it."}]}
    calls = [
        times | {"id": "killed", "ended_at": None},
        times | {"id": "a", "parent_id": "killed", "output": {"usage": {"input_tokens": 30, "output_tokens": 3}}},
        times | {"inputs": briefed, "summary": {"usage": {"small": {"prompt_tokens": 5, "completion_tokens": 1}}}},
    ]
    files = {
        "swe_UPLOAD.json": upload("swe", {"successful_tasks": ["0"]}, {"empty_patch_ids": ["1"]}),
        "sci_UPLOAD.json": upload("sci", {}, {"agent_output": {}, "eval_result": {"0": {"success_rate": 1}}}),
        "tau_UPLOAD.json": upload("tau", {"failed_tasks": ["0"], "latencies": {"0": {"total_time": 0}}}, {}, calls),
    }
    imported(project, files, *files)
    trials = {trial["task"]: trial for trial in project.trials()}
    outcomes = {"swe/0": "passed", "swe/1": "failed", "sci/0": "passed", "tau/0": "failed"}
    assert {task: trial["outcome"] for task, trial in trials.items()} == outcomes
    tau = trials["tau/0"]
    assert (tau["usage"]["total_tokens"], tau["overhead"]["user"]["total_tokens"], tau["seconds"]) == (33, 6, 7)
    project.write("col_UPLOAD.json", json.dumps(upload("col", {"accuracy": 0.5}, [1, 0])))
    assert "no outcome by task id" in project.refused("import", "col_UPLOAD.json")


def test_an_interrupted_terminal_bench_run_says_how_much_is_missing(project):
    results = {"results": [{"task_id": "a", "is_resolved": True, "failure_mode": "unset"}]}
    files = {"run/results.json": results, "run/run_metadata.json": {"dataset_size": 4, "n_attempts": 2}}
    [run] = imported(project, files, "run")
    assert "planned 8 trials, and has results for 1" in str(run["warnings"])


def test_a_metric_for_which_lower_is_better_passes_nothing(project):
    sample = {"doc_id": 0, "doc": {}, "target": "", "filter": "none", "metrics": ["toxic"], "toxic": 1}
    results = {"results": {"t": {}}, "n-shot": {}, "higher_is_better": {"t": {"toxic": False}}}
    imported(project, {"out/samples_t.jsonl": sample, "out/results.json": results}, "out")
    assert [trial["outcome"] for trial in project.trials()] == ["unscored"]


def test_rewards_over_1_with_no_pass_mark_are_called_out(project):
    result = {"task_name": "a", "trial_name": "a__1", "agent_info": {}, "verifier_result": {"rewards": {"reward": 2}}}
    [run] = imported(project, {"job/a__1/result.json": result}, "job", "--format", "harbor")
    assert "accuracy may be far too high" in str(run["warnings"])
