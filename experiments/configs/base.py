"""Every setting of the trainer, with its default. A config starts here and changes what it needs."""

from ml_collections import ConfigDict


def base_config() -> ConfigDict:
    config = ConfigDict()
    config.architecture = ""  # A name that enhancer.registry knows.
    config.model = {}  # The architecture's settings.
    config.init_from = ""  # A model to start from. Its architecture and settings replace the two above.
    config.init_changes = ""  # Names in `model`, joined by commas, that replace that model's all the same.
    config.train_only = ""  # The one part of the network to train, by its name in the parameters.
    config.data = {"kind": "", "root": "", "sample_rates": (16_000,)}  # For build_sources.
    config.loss = {}  # Weights of the terms in experiments.objective.
    config.dtype = "float32"  # Or "bfloat16": the precision of the layers.
    config.seed = 0

    config.batch_size = 16  # Examples in one update, over all devices and hosts.
    config.accumulate = 1  # Each device takes its share in this many parts, to save memory.
    config.split_cpu = False  # On one host's CPU, make a device of each core. Faster for a small model.

    # The run's total is the least of these three, where 0 means no limit for the last two.
    config.steps = 10_000
    config.max_epochs = 0
    config.budget_seconds = 0.0  # Turned into a step count during warm-up, and saved.
    config.epoch_examples = 0  # The data is an endless stream: this says how much of it is an epoch.
    config.stop_after_seconds = 0.0  # Pauses the run this long after the command began, as SIGTERM does.
    config.max_bad_steps = 10  # This many non-finite steps in a row stop the run.

    config.optimizer = {
        "name": "adamw",  # Or "muon": Muon for kernels and AdamW for the rest, at one learning rate.
        "learning_rate": 1e-3,
        "b1": 0.9,
        "b2": 0.99,
        "muon_momentum": 0.95,
        "weight_decay": 0.01,  # Of arrays with two axes or more.
        "clip_norm": 5.0,  # 0 turns clipping off.
        "ema_decay": 0.999,  # Validation and the model file use averaged weights. 0 turns averaging off.
        "schedule": "trapezoid",  # What follows the warm-up. Or "cosine", "constant", "step".
        "warmup_steps": 100,
        "decay_fraction": 0.3,  # trapezoid: the share of the run that the closing linear decay takes.
        "final_scale": 0.0,  # trapezoid and cosine: the last learning rate over the peak.
        "step_epochs": 30,  # step: multiply by step_factor after each this many epochs.
        "step_factor": 0.5,
    }

    config.validation = {
        "every": 0,  # Steps. 0 means at every checkpoint. A validated step is always saved.
        "examples": 64,  # From each validation source. 0 turns validation off: the latest is then the best.
        "batch_size": 16,
        "data": {},  # Settings of `config.data` that differ for validation.
        "seed": 0,  # Apart from the run's seed, so that runs are scored on the same examples.
        # Or "snr". For speech only: "lost", "least_kept", and PESQ and STOI where they are installed.
        "metrics": ("si_sdr", "pesq", "stoi"),
        "best": "si_sdr",  # The metric that picks the best checkpoint, or "loss".
        "patience": 0,  # Stop after this many validations without a new best. 0 never stops.
        "media": 2,  # Examples shown in TensorBoard as audio and spectrograms.
    }

    config.checkpoint_every = 1000
    config.keep_checkpoints = 2  # The latest ones. The best is kept as well.
    config.log_every = 50
    config.tensorboard = True
    config.loader = "auto"  # "tf.data" where TensorFlow is installed, or else "threads".
    config.loader_threads = 4
    config.commit = ""  # Recorded with the run. Empty asks git.
    return config
