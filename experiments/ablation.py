"""The FracFusion paper's ablation (its Figure 2), with seeds and intervals.

python -m experiments.ablation --config=experiments/configs/fracfusion_fast.py --config.data.root=CORPUS \\
    --workdir=runs/ablation --clean_dir=DIR --noisy_dir=DIR
"""

from pathlib import Path

from absl import flags
from ml_collections import config_flags

from experiments import script


def main() -> None:
    # Imported here so that --help and a mistyped flag answer at once.
    from experiments import ablation_study
    from experiments.training import parallel
    from signal_core.allocator import keep_freed_memory

    keep_freed_memory()
    given = flags.FLAGS
    variants, workdir = given.variants or list(ablation_study.VARIANTS), Path(given.workdir)
    if given.config is not None:
        parallel.split_cpu(given.config)
        ablation_study.train_variants(given.config, workdir, variants, given.seeds)
    if given.clean_dir:
        scores = ablation_study.score_variants(
            workdir, variants, given.seeds, given.noisy_dir, given.clean_dir
        )
        print(ablation_study.write_report(scores, workdir))


if __name__ == "__main__":
    config_flags.DEFINE_config_file(
        "config", None, "The full model's config. Without it, nothing is trained."
    )
    flags.DEFINE_string("workdir", None, "Holds a run for each variant and seed. Finished runs are kept.")
    flags.DEFINE_list("variants", None, "Which variants; the default is all.")
    flags.DEFINE_integer("seeds", 3, "Runs of each variant.", lower_bound=2)
    flags.DEFINE_string("clean_dir", None, "The test set's references. Without it, nothing is scored.")
    flags.DEFINE_string("noisy_dir", None, "The test set's noisy files.")
    flags.mark_flags_as_required(["workdir"])
    flags.register_multi_flags_validator(
        ["config", "clean_dir", "noisy_dir"],
        lambda given: bool(given["clean_dir"]) == bool(given["noisy_dir"]) and any(given.values()),
        "give --config, or --clean_dir with --noisy_dir, or all three",
    )
    script.run(main)
