import pytest
import yaml

from keima import KeimaError
from keima.frontends.cli.pipeline import RECIPE_HELP
from keima.stages.recipe import Recipe, flatten, load_recipe, recipe_names, resolve_recipe, to_yaml


@pytest.mark.parametrize("name", recipe_names())
def test_a_recipe_survives_being_written_as_params(name, tmp_path):
    recipe = load_recipe(name, ["ingest.test_share=1.0e-7", "ingest.test_from=2019-01-01"])
    (tmp_path / "params.yaml").write_text(to_yaml(recipe))
    assert load_recipe(tmp_path / "params.yaml") == recipe
    assert recipe.name == name


def test_every_setting_is_documented():
    assert "# None" not in "".join(to_yaml(Recipe(graph=g)) for g in ("alphago", "zero", "distil"))


def test_paper_sees_as_many_examples_as_the_paper():
    paper = load_recipe("paper")
    assert paper.sl_policy.steps * paper.sl_policy.batch_size == 340_000_000 * 16
    assert paper.value.steps * paper.value.batch_size == 50_000_000 * 32
    assert paper.sl_policy.batch_size % 50 == paper.value.batch_size % 50 == 0


@pytest.mark.parametrize(("name", "games"), [("zero-paper", 5e6), ("alphazero-paper", 140e6)])
def test_the_zero_papers_budgets(name, games):
    recipe = load_recipe(name)
    assert recipe.generations * recipe.zero.self_play.games == games
    assert recipe.generations * recipe.zero.training.steps == 700_000


def test_the_rate_drops_as_in_alphago_zero():
    rate = load_recipe("zero-paper").zero.training.rate
    assert list(map(rate, (399_999, 400_000, 600_000))) == pytest.approx([1e-2, 1e-3, 1e-4])


def test_a_file_changes_only_what_it_names(tmp_path):
    (tmp_path / "wide.yaml").write_text("extends: quick\nsl_policy: {network: {width: 64}}")
    wide, quick = (flatten(load_recipe(r).model_dump()) for r in (tmp_path / "wide.yaml", "quick"))
    assert dict(wide.items() - quick.items()) == {"name": "wide", "sl_policy.network.width": 64}


@pytest.mark.parametrize(
    ("override", "complaint"),
    [
        ("sl_policy.stepz=3", "no setting 'sl_policy.stepz'. Did you mean sl_policy.steps?"),
        ("sl.steps=3", "no setting 'sl.steps'. Did you mean"),
        ("sl_policy.steps=0", "sl_policy.steps cannot be 0"),
        ("sl_policy.steps=many", "sl_policy.steps cannot be 'many'"),
        ("komi=.nan", "komi cannot be nan"),
        ("tournament.players=[p, p]", "at least two players, each once"),
        ("rl_policy.baseline=first-value", "gae takes no baseline"),
        ("rl_policy.sharpness_rate=0.01", "gae learns no sharpness"),
        ("rl_policy.pool_every=15", "gae has no pool"),
        ("rl_policy={sharpness_rate: 0.01, pool_every: 40}", "gae learns no sharpness"),
        ("seed", "Write KEY=VALUE"),
        ("seed=[", "Write KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named(override, complaint):
    with pytest.raises(KeimaError) as refusal:
        load_recipe("quick", [override])
    assert complaint in str(refusal.value)


def test_values_and_files_are_read_as_people_write_them(tmp_path):
    text = "\ufeffextends: quick\r\nvalue:\r\n  steps: 10_000\r\n  learning_rate: 1e-3\r\n"
    (tmp_path / "quick.yaml").write_bytes(text.encode())
    typed = load_recipe("quick", ["value.steps=10_000", "value.learning_rate=1e-3"])
    assert load_recipe(tmp_path / "quick.yaml") == typed
    assert (typed.value.steps, typed.value.learning_rate) == (10000, 0.001)


def test_an_override_changes_one_section_of_a_yaml_alias_and_not_its_input():
    content = yaml.safe_load("sl_policy: &both {steps: 5}\nvalue: *both")
    recipe = resolve_recipe(content, ["value.steps=6"])
    assert (recipe.sl_policy.steps, recipe.value.steps, content["value"]) == (5, 6, {"steps": 5})


@pytest.mark.parametrize(
    ("name", "sharpness_rate", "pool_every"),
    [
        ("quick", 0.01, 40),
        ("quick", 0.01, 25),
        ("cpu", 0.01, 15),
        ("gpu", 0, 15),
        ("cluster", 0, 30),
    ],
)
def test_stored_params_load_without_what_gae_ignored(tmp_path, name, sharpness_rate, pool_every):
    stored, file = yaml.safe_load(to_yaml(load_recipe(name))), tmp_path / "params.yaml"
    stored["rl_policy"] |= {"sharpness_rate": float(sharpness_rate), "pool_every": pool_every}
    file.write_text(yaml.safe_dump(stored))
    assert load_recipe(file) == load_recipe(name)
    assert load_recipe(file, ["rl_policy.method=reinforce"]).rl_policy.pool_every == pool_every
    file.write_text(file.read_text().replace(f"pool_every: {pool_every}", "pool_every: 7"))
    with pytest.raises(KeimaError, match="gae"):
        load_recipe(file)


@pytest.mark.parametrize("name", ["quick", "smoke"])
@pytest.mark.parametrize("method", ["gae", "reinforce", "actor-critic", "q-learning"])
def test_each_rl_method_is_one_setting_away(name, method):
    assert load_recipe(name, [f"rl_policy.method={method}"]).rl_policy.method == method


def test_the_help_names_every_recipe():
    assert set(recipe_names()) <= set(RECIPE_HELP.split(", "))
