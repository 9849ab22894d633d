import nbformat
from nbclient import NotebookClient

from tests.conftest import ROOT


def test_the_notebook_goes_from_the_demo_to_a_figure(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):  # The user's own kernels are not ours.
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    notebook = nbformat.read(ROOT / "examples" / "demo_to_figure.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    _, scores, comparison, missed, latex, figure = (
        [output for output in cell.outputs if output.get("name") != "stderr"]
        for cell in notebook.cells
        if cell.cell_type == "code"
    )
    assert "<td>eager</td>" in scores[-1].data["text/html"].replace(' style="text-align:left"', "")
    assert "<table>" in comparison[-1].data["text/html"] and "strict" in comparison[-1].data["text/plain"]
    assert "made-up/" in missed[-1].data["text/html"]
    assert "\\begin{tabular}" in latex[-1].text and "both splits, 2026-03-03 to 2026-03-08, offline" in latex[-1].text
    assert "image/png" in figure[-1].data
