"""The jobs of speed.py that have no peer and the highest cost per row."""

from timing import CUTLINE, BenchmarkRunner, Command, ResultRows, create_build_command

PER_CASE_PRICES = '[prices]\nfalse_positive = 15\nfalse_negative = "amount"\n'
ABLATION_CHANGES = (
    "params = { C = 0.1 }",
    'params = { class_weight = "balanced" }',
    'interactions = [["x2", "x3"]]',
    'interactions = [["x4", "c0"]]',
    'derived = { square = "x5 * x5" }',
    'drop = "x6"',
    'drop = "x7"',
    'drop = "c5"',
)


def time_review_desk(runner: BenchmarkRunner) -> ResultRows:
    """Time the sliders' worst case: a binding guardrail, so that each position searches."""
    rules_toml = """[prices]
false_positive = "5 + 0.05 * amount"
false_negative = "amount"
[volume]
cases = 411
period = "day"
[capacity]
budget = 1000
[guardrails]
min_precision = 0.5
[review]
cost = 3
limit = 15
accuracy = 0.9"""
    data = 'score = "score"\ntime = "date"'
    constrained, plain = runner.time_commands(
        create_build_command(
            runner.write_config(runner.create_table("dated", 300_000), data, rules_toml)
        ),
        create_build_command(runner.write_config(runner.create_table("scores", 300_000))),
        repeats=1,
    )
    yield (
        "300,000 dated scores with a budget, prices by case, a guardrail and a review desk",
        constrained,
        f"our plain ones: {plain}",
        f"{constrained.seconds / plain.seconds:.1f}× the time",
    )


def time_xlsx_work_list(runner: BenchmarkRunner) -> ResultRows:
    config = runner.write_config(
        runner.create_table("named", 3_000), 'score = "score"\nid = "case"'
    )
    runner.time_command(create_build_command(config))
    table = runner.create_table("named", 300_000)
    [timing] = runner.time_commands(
        [*CUTLINE, "rank", table, "--config", config, "--to", "list.xlsx"], cold=False
    )
    yield "rank of 300,000 cases to xlsx", timing, "", ""


def time_model_comparison(runner: BenchmarkRunner) -> ResultRows:
    data = f"score = {[f'm{number}' for number in range(50)]}"
    config = runner.write_config(
        runner.create_table("rivals", 20_000), data, PER_CASE_PRICES + "[capacity]\nshare = 0.1"
    )
    [timing] = runner.time_commands(create_build_command(config))
    yield "50 rival models with prices by case, 20,000 rows", timing, "", ""


def time_forest_inference(runner: BenchmarkRunner) -> ResultRows:
    config = runner.write_config(
        runner.create_table("raw", 30_000), '[model]\nkind = "random_forest"'
    )
    inference_table = runner.create_table("raw", 200)
    runner.time_command(create_build_command(config), cold=True)
    for command in (["rank", "--to", "list.csv"], ["check", "output/decision.json"]):
        timing = runner.time_command(
            [*CUTLINE, *command, inference_table, "--config", config], expected_statuses=(0, 3)
        )
        yield f"{command[0]} of 200 cases after a forest on 30,000 rows", timing, "", ""
    rank: Command = [*CUTLINE, "rank", inference_table, "--to", "list.csv", "--config", config]
    yield (
        "The first rank where the cache lacks that forest",
        runner.time_command(rank, cold=True),
        "",
        "",
    )


def time_priced_ablations(runner: BenchmarkRunner) -> ResultRows:
    ideas = "".join(
        f'[[ablation.ideas]]\nid = "{index}"\n{change_toml}\n'
        for index, change_toml in enumerate(ABLATION_CHANGES)
    )
    for row_count in (1_500, 3_000, 3_400, 6_000):
        config = runner.write_config(runner.create_table("raw", row_count), ideas)
        first = runner.time_command(create_build_command(config), cold=True)
        rebuild = runner.time_command(
            create_build_command(config, "html", "--set", "prices.false_positive=20")
        )
        yield (
            f"Eight ablations with prices, {row_count:,} rows",
            first,
            f"a new price: {rebuild}",
            "",
        )


def time_learners(runner: BenchmarkRunner) -> ResultRows:
    arms = '[experiment]\ncolumn = "arm"\ntreated = "offer"\ncontrol = "none"\n'
    prices = "[prices]\nmargin = 100\naction_cost = 4"
    for job, kind, extra_toml in (("auto", "raw", ""), ("An experiment", "trial", arms + prices)):
        config = runner.write_config(runner.create_table(kind, 10**6), "", extra_toml)
        timing = runner.time_command(create_build_command(config, "pdf"), cold=True)
        yield f"{job} on 1,000,000 × 20, to PDF", timing, "", ""


def time_interactions(runner: BenchmarkRunner) -> ResultRows:
    """Time 91 pairwise interactions of 14 columns plus 25 missing indicators, just under the
    limit.
    """
    for change in ('drop = "x0"', 'interactions = "all"'):
        idea = f'[ablation]\nseeds = [0]\n[[ablation.ideas]]\nid = "A"\n{change}'
        config = runner.write_config(runner.create_table("raw", 2_300_000), "", idea)
        timing = runner.time_command(create_build_command(config, "html", "--jobs", "1"))
        yield f"One idea, {change}, on 2,300,000 × 20", timing, "", ""
