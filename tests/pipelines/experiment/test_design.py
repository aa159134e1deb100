import tomllib

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from cutline.cli import main
from cutline.errors import InputError


def simulate_stores(treated_count):
    rng = np.random.default_rng(1)
    store = np.repeat(np.arange(40), 100)
    treated = (rng.permutation(40) < treated_count)[store]
    rates = rng.normal(0.3, 0.06, 40)[store] + 0.1 * treated
    return pd.DataFrame(
        {
            "floor_area": 200 + 7 * store,
            "shop": [f"shop {index}" for index in store],
            "visits": rng.poisson(3, 4000),
            "arm": np.where(treated, "coupon", "none"),
            "y": (rng.random(4000) < rates) * 1,
        }
    )


def list_serious_codes(report):
    return [check["code"] for check in report.results["checks"] if check["serious"]]


@pytest.mark.parametrize("treated_count", [20, 6])
def test_cluster_interval_matches_welch_interval(analyze_experiment, treated_count):
    table = simulate_stores(treated_count)
    effect = analyze_experiment(table, data={"group": "shop"}).results["effect"]["average"]
    means = table.groupby(["arm", "shop"]).y.mean()
    low, high = stats.ttest_ind(
        means["coupon"], means["none"], equal_var=False
    ).confidence_interval()
    assert effect["high"] - effect["low"] == approx(high - low, rel=0.2)


def test_ids_in_both_arms_rejected_or_reported(simulate_campaign, analyze_experiment):
    table = simulate_campaign(2000)
    swapped = table.assign(arm=table.arm.map({"coupon": "none", "none": "coupon"}))
    with pytest.raises(InputError, match='400 values of "id"'):
        analyze_experiment(pd.concat([table, swapped[:400]]))
    report = analyze_experiment(pd.concat([table, swapped[:7]]))
    assert "7 values" in str(report.results["summary"]["caveats"])


@pytest.mark.parametrize(("share", "is_mismatch"), [(0.5, False), (0.42, True)])
def test_sample_ratio_mismatch(simulate_campaign, analyze_experiment, share, is_mismatch):
    report = analyze_experiment(
        simulate_campaign(2000, share=share), experiment={"treated_share": 0.5}
    )
    assert ("sample_ratio_mismatch" in list_serious_codes(report)) == is_mismatch


def test_summary_effect_is_that_of_flagged_cases(simulate_campaign, analyze_experiment):
    table = simulate_campaign(6000)
    table["offer_eligible"] = np.tile(["yes", "no"], 3000)
    table["coupon_sent"] = np.where(table.arm == "coupon", "yes", "no")
    results = analyze_experiment(table).results
    [figure] = [each for each in results["summary"]["figures"] if each["key"] == "effect"]
    assert figure["number"]["value"] == approx(
        100 * results["recommendation"]["precision"], abs=0.5
    )
    assert results["effect"]["acted_on"]["low"] < 0.25 < results["effect"]["acted_on"]["high"]
    assert results["data"]["features"] == ["kind", "age", "offer_eligible"]


@pytest.fixture
def run_init(tmp_path, monkeypatch, capsys):
    def run_command(table, *flags):
        monkeypatch.chdir(tmp_path)
        table.to_csv("past.csv", index=False)
        main(["init", "past.csv", "--label", "y", "--margin", "50", "--action-cost", "2", *flags])
        config_path = tmp_path / "report.toml"
        config = tomllib.loads(config_path.read_text()) if config_path.exists() else None
        return config, "".join(capsys.readouterr())

    return run_command


@pytest.mark.parametrize("flags", [(), ("--treated", "coupon")])
def test_init_infers_randomized_group(run_init, flags):
    config, output = run_init(simulate_stores(20), *flags)
    assert config["data"]["group"] == "shop" and "experiment" in config
    assert "data.group" in output


def test_init_asks_about_ab_column(run_init, simulate_campaign):
    table = simulate_campaign(1000)
    config, output = run_init(
        table.assign(version=table.pop("arm").map({"coupon": "B", "none": "A"}))
    )
    assert config is None and '"version"' in output and "--treated" in output


def test_init_lists_unused_arms(run_init, simulate_campaign):
    table = simulate_campaign(1500)
    table.loc[::3, "arm"] = "voucher"
    assert '"voucher"' in run_init(table, "--treated", "coupon", "--control", "none")[1]


def test_init_drops_arm_predictor(run_init, simulate_campaign):
    table = simulate_campaign(2000)
    table["opened"] = (table.arm == "coupon") * np.tile([0, 1], 1000)
    assert run_init(table)[0]["data"]["drop"] == ["opened"]
