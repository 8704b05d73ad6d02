import pytest
from scipy import stats

from experiments import ablation_study
from experiments.configs import fracfusion_fast, synthetic
from experiments.training.loop import Outcome
from signal_core.errors import InputError


def test_the_report_gives_paired_differences_with_t_intervals(tmp_path):
    full, other = [2.0, 2.4, 2.2], [1.9, 2.2, 2.2]
    scores = {
        name: dict.fromkeys(ablation_study.METRICS, values)
        for name, values in [("full", full), ("no_pcf", other)]
    }
    rows = ablation_study.write_report(scores, tmp_path).splitlines()
    low, high = stats.ttest_rel(other, full).confidence_interval()
    assert rows[2].startswith("| full | 2.20 ± 0.50 |")
    assert rows[3].startswith(f"| no_pcf | {(low + high) / 2:+.2f} ± {(high - low) / 2:.2f} |")
    assert (tmp_path / "ablation.png").read_bytes().startswith(b"\x89PNG")


def test_the_variant_without_fscam_has_as_many_parameters():
    config = fracfusion_fast.get_config()
    width = ablation_study.matching_plain_width(config)
    plain = ablation_study.count_parameters(config, use_structure=False, plain_width=width)
    assert plain == pytest.approx(740_427, rel=0.002)


def test_each_run_differs_in_its_variant_and_seed_alone(tmp_path, monkeypatch):
    runs = {}

    def train(config, workdir):
        runs[workdir.name] = config
        return Outcome("finished", 0, workdir)

    monkeypatch.setattr(ablation_study.loop, "train", train)
    ablation_study.train_variants(synthetic.get_config(), tmp_path, ["no_eaf", "full"], 2)
    expected = synthetic.get_config()
    assert runs["full_0"] == expected
    expected.seed, expected.model.use_eaf = 1, False
    assert runs["no_eaf_1"] == expected
    with pytest.raises(InputError, match="no variant no_such"):
        ablation_study.train_variants(expected, tmp_path, ["no_such"], 2)
