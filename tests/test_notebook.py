"""Runs examples/notebook.ipynb in a real Jupyter kernel."""

import re

import nbformat
from nbclient import NotebookClient
from parts import ROOT


def test_the_notebook_goes_from_a_profile_to_a_gate_with_no_shell_command(tmp_path, monkeypatch):
    monkeypatch.delenv("SUREFOOT_STORE", raising=False)
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(re.search(r"^\s*[!%]|subprocess|os\.system", cell.source, re.M) for cell in code)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    results = [output.data for cell in code for output in cell.outputs if output.output_type == "execute_result"]
    profile, explanation, comparison, passed, failed = shown = [data for data in results if "text/html" in data]
    assert all(len(data["text/plain"]) < 300 for data in shown)
    assert re.match(r"<Profile: .*Accuracy falls from 100% to \d\d% under faults", profile["text/plain"])
    assert "get_order" in explanation["text/html"] and "<table" in profile["text/html"]
    assert "higher by more than chance" in comparison["text/plain"]
    assert "PASS" in passed["text/plain"] and "FAIL" in failed["text/plain"]
    assert "No difference was found between the two versions" not in passed["text/html"]
