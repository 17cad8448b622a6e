"""What reruns a stage, and what does not. Edits are made to a copy of the sources."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from support.commands import run, stale_stages

from keima import KeimaError
from keima._native import go
from keima.base.files import path_digest
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.graph import check_graph
from keima.pipeline.workspace.runner import find_work
from keima.pipeline.workspace.scaffold import write_scaffold
from keima.stages.recipe import flatten, load_recipe
from keima.stages.table import find_stage, stage_table

STAGES = stage_table(load_recipe("quick"))
ZERO = load_recipe("zero-smoke", ["zero.start=archives"])
TRAINERS = {"sl-policy", "rollout-policy", "rl-policy", "value"}
SL_SETTINGS = "class SlSettings(LossSettings, SupervisedSettings):\n"
NEW_SETTING = SL_SETTINGS + '    brand_new: Share = 0.25\n    """A new setting."""\n'


def copy_sources(folder):
    for name, source in Sources().roots.items():
        (folder / name).unlink(missing_ok=True)
        shutil.copytree(source, folder / name)
    return folder


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new, 1))


@pytest.fixture(scope="module")
def rerun_by(tmp_path_factory):
    """The stages, other than the report, whose listing an edit changes."""
    copy, running = copy_sources(tmp_path_factory.mktemp("src")), Sources()

    def rerun_by(name, old, new):
        text = (copy / name).read_text()
        edit(copy / name, old, new)
        edited = Sources(copy / "keima", copy / "native")
        changed = {s.name for s in STAGES[:-1] if edited.listing(s) != running.listing(s)}
        (copy / name).write_text(text)
        return changed

    return rerun_by


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("keima/training/fit.py", '"""', '"""Another docstring. '),
        ("keima/training/fit.py", "\nimport ", "\n# A comment.\n\n\nimport  "),
        ("keima/training/__init__.py", '"""', '"""Another docstring. '),
        ("keima/training/settings.py", "Paper:", "The paper has"),
        ("native/go/board.cpp", "\n", "  // it's a comment\n\n/* and\n another */\n"),
    ],
)
def test_comments_docstrings_and_layout_rerun_nothing(rerun_by, file, old, new):
    assert rerun_by(file, old, new) == set()


@pytest.mark.parametrize(
    "new",
    [
        NEW_SETTING,
        "from pydantic import NegativeInt\n" + SL_SETTINGS + "    brand_new: NegativeInt = -1\n",
        "class BrandNewSettings(Settings):\n    steps: int = 1\n" + SL_SETTINGS,
    ],
    ids=["field", "import", "section"],
)
def test_a_settings_module_may_gain_what_no_stage_uses(rerun_by, new):
    assert rerun_by("keima/training/settings.py", SL_SETTINGS, new) == set()


@pytest.mark.parametrize(
    ("file", "old", "new", "stages"),
    [
        ("keima/training/fit.py", "\nimport ", "\nEDIT = 1\nimport ", TRAINERS),
        ("keima/training/reinforce.py", "\nimport ", "\nEDIT = 1\nimport ", {"rl-policy"}),
        ("keima/frontends/cli/evaluate.py", "\nimport ", "\nEDIT = 1\nimport ", set()),
        ("native/search/tree.cpp", "\n", "\nint edit;\n", {"tournament"}),
        ("native/go/board.cpp", "\n", "\nint edit;\n", {stage.name for stage in STAGES[:-1]}),
        ("keima/training/settings.py", "0.5 **", "0.4 **", TRAINERS),  # a method of the settings
        ("keima/training/settings.py", "= 69_338", "= 7", {"rollout-policy"}),  # a default
    ],
)
def test_an_edit_reruns_only_the_stages_that_use_it(rerun_by, file, old, new, stages):
    assert rerun_by(file, old, new) == stages


def test_a_cpp_string_is_code_even_if_it_looks_like_a_comment(tmp_path):
    (tmp_path / "bindings").mkdir()
    listings = set()
    for text in ('"a//b"', '"a//c"', '\'"\' "/*b*/"', '\'"\' "/*c*/"'):
        (tmp_path / "bindings/go.cpp").write_text(text)
        listings.add(Sources(native=tmp_path).module_listing("keima._native.go"))
    assert len(listings) == 4


def test_the_listings_of_the_bindings_cover_every_cpp_file():
    sources = Sources()
    native = sources.roots["native"]
    modules = [f"keima._native.{file.stem}" for file in native.glob("bindings/*.cpp")]
    listed = {word for module in modules for word in sources.module_listing(module).split()}
    assert {f"native/{file.relative_to(native)}" for file in native.rglob("*.[ch]pp")} <= listed


def test_the_report_depends_on_its_template():
    assert "  keima/stages/alphago_report.html\n" in Sources().listing(STAGES[-1])


def test_a_listing_holds_every_module_with_code_that_python_loads():
    script = (
        f"import sys, {STAGES[0].module}\n"
        "print(*(name for name, m in sys.modules.items() if name.startswith('keima.')"
        " and m.__file__.endswith('.py') and not hasattr(m, '__path__')))"
    )
    modules, listing = (
        run(sys.executable, "-c", script).stdout.split(),
        Sources().listing(STAGES[0]),
    )
    assert len(modules) > 10
    assert [m for m in modules if f"  {m.replace('.', '/')}.py\n" not in listing] == []


@pytest.mark.parametrize("recipe", [load_recipe("quick"), ZERO], ids=["alphago", "zero"])
def test_every_setting_is_in_the_fingerprint_of_some_stage(recipe):
    """It fails for a setting that nothing reads, or that is read only under a computed name."""
    sources, stages = Sources(), stage_table(recipe)[:-1]
    listed = {key for stage in stages for key in flatten(recipe.results(stage.settings))}
    read = {key for stage in stages for key in sources.settings(stage)}
    for_chess = {"zero.self_play.winning_lead", "zero.self_play.few_pieces_share"}
    chess = stage_table(load_recipe("chess-quick"))[0]
    assert for_chess <= set(sources.settings(chess)) - read
    assert listed - read - for_chess <= {"generations", "generations_per_stage"}  # for the graph


@pytest.mark.parametrize(
    ("recipe", "stage", "change", "keeps"),
    [
        ("paper", "sl-policy", "sl_policy.network.width=8", False),
        ("paper", "sl-policy", "seed=1", False),
        ("paper", "sl-policy", "sl_policy.steps=7", True),  # an extent
        ("paper", "rollout-policy", "rollout_policy.steps=7", False),  # the schedule is linear
        ("paper", "sl-policy", "value.batch_size=7", True),
        ("paper", "sl-policy", "resources.cores=7", True),
        ("zero-smoke", "zero-1-2", "zero.training.steps=77", False),
        ("zero-smoke", "tournament", "zero.search.exploration=7", False),
        ("zero-smoke", "tournament", "zero.training.weight_decay=7", True),  # listed, not read
    ],
)
def test_a_work_folder_follows_the_result_settings_that_its_stage_reads(
    tmp_path, recipe, stage, change, keeps
):
    chosen, sources = find_stage(load_recipe(recipe), stage), Sources()
    for folder in chosen.inputs.values():
        (tmp_path / folder).mkdir(parents=True)
    old, new = (
        find_work(tmp_path, load_recipe(recipe, o), chosen, sources) for o in ([], [change])
    )
    assert (old == new) == keeps


def test_a_graph_that_misses_a_setting_is_refused(tmp_path):
    write_scaffold(tmp_path, recipe := load_recipe("quick"))
    edit(tmp_path / "dvc.yaml", "ingest.size,", "")
    with pytest.raises(KeimaError, match=r"ingest reads ingest\.size.*keima init"):
        check_graph(tmp_path, recipe, STAGES[0])
    edit(tmp_path / "dvc.yaml", "ingest.test_archives", "ingest")  # as older releases list it
    check_graph(tmp_path, recipe, STAGES[0])


def test_an_upgrade_with_a_new_setting_keeps_outputs_and_checkpoints(workspace, smoke, monkeypatch):
    (work,) = smoke.glob("work/sl-policy-*")
    checkpoint = shutil.copytree(work, workspace / "work" / work.name) / "checkpoint.pt"
    sources = copy_sources(workspace / "src")
    edit(sources / "keima/training/settings.py", SL_SETTINGS, NEW_SETTING)
    for module in Path(go.__file__).parent.glob("*.so"):
        shutil.copy(module, sources / "keima/_native")
    # An editable install has a finder that comes before PYTHONPATH.
    finders = "[f for f in sys.meta_path if 'editable' not in type(f).__module__]"
    (sources / "sitecustomize.py").write_text(f"import sys\nsys.meta_path[:] = {finders}\n")
    monkeypatch.setenv("PYTHONPATH", str(sources), prepend=os.pathsep)
    run("keima", "init", workspace)
    assert yaml.safe_load((workspace / "params.yaml").read_text())["sl_policy"]["brand_new"] == 0.25
    run("dvc", "repro", "code", cwd=workspace)
    assert stale_stages(workspace) == {"report"}  # which prints every setting
    run("keima", "clean", workspace)
    assert path_digest(checkpoint) == path_digest(work / "checkpoint.pt")
