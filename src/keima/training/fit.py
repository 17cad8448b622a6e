"""The loop that trains every model. It runs in any number of processes, and resumes at any step.

Lightning runs the loop, and handles precision and distributed training (DDP). Keima counts the
steps itself, and that count decides the next batch, the learning rate and when to save a
checkpoint. Lightning's own way of resuming is not used, because it replays the start of an epoch.
"""

import logging
import math
import os
import signal
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.plugins.environments.torchelastic import TorchElasticEnvironment
from torch.utils.data import DataLoader

from keima.base.errors import KeimaError
from keima.base.progress import note, progress
from keima.networks.hardware import Hardware
from keima.training.checkpoints import CHECKPOINT, Checkpoint, Curves
from keima.training.module import TrainingModule

FIRST_POINT = "measuring before training"
"""The label of the progress bar that is shown while a model is measured before training."""

Log = Callable[[int, Mapping[str, float]], None]
"""A callback that receives each point of the learning curves, as (step, metrics)."""


def fit(
    module: TrainingModule,
    folder: Path,
    log: Log = lambda step, figures: None,
    start: Path | None = None,
) -> Curves:
    """Train the module to its last step, and return the learning curves.

    Training resumes from the checkpoint in `folder` or, if there is none, from the checkpoint file
    `start`. On SIGTERM or Ctrl-C it finishes the step, saves a checkpoint, and exits with status
    128 plus the signal's number.
    """
    path, steps = folder / CHECKPOINT, module.settings.steps
    state = Checkpoint.load(path) if path.exists() else Checkpoint()
    if state.step > steps:  # a short trial must not overwrite a long run
        path = path.with_stem(f"{path.stem}-{steps}")
        state = Checkpoint.load(path) if path.exists() else Checkpoint()
    if state.step:
        note(f"  resuming after step {state.step:,}")
    elif start:
        state = Checkpoint.load(start)
    if state.step:
        module.load_state_dict(state.module)
    torch.set_num_threads(module.threads)

    if state.step < steps:
        loader = _loader(module, range(state.step, steps))
        with progress("training", steps, state.step) as advance, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="(pytorch_lightning|lightning_fabric)")
            callback = CheckpointCallback(module, state, path, log, advance)
            _trainer(module, callback, folder).fit(module, loader)
        torch.backends.cudnn.benchmark = False  # Lightning leaves it on; games vary in batch size
        if callback.signal:  # the signal arrived while the last step was being saved
            raise SystemExit(128 + callback.signal)
    module.to(Hardware.choose(module.resources).device)
    return state.curves


def _loader(module: TrainingModule, steps: range) -> DataLoader[Any]:
    batches = module.batches()
    workers = 0 if isinstance(batches, range) else module.resources.loader_workers
    return DataLoader(
        batches,  # type: ignore[arg-type]
        batch_size=None,
        sampler=steps,
        num_workers=workers,
        multiprocessing_context="spawn" if workers else None,
        worker_init_fn=_leave_process_group,
        prefetch_factor=4 if workers else None,
        pin_memory=Hardware.choose(module.resources).device.type == "cuda",
    )


def _leave_process_group(_worker: int) -> None:
    """Move a data loader's worker process into its own process group.

    torchrun and Ctrl-C send their signal to a whole process group. If that killed the worker, the
    training process could not save a checkpoint.
    """
    os.setpgid(0, 0)


def _trainer(module: TrainingModule, callback: pl.Callback, folder: Path) -> pl.Trainer:
    for library in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(library).setLevel(logging.WARNING)
    ranks = module.ranks
    return pl.Trainer(
        accelerator=Hardware.choose(module.resources).device.type,
        strategy="ddp" if ranks.count > 1 else "auto",
        devices=ranks.on_this_node,
        num_nodes=ranks.count // ranks.on_this_node,
        precision="bf16-mixed" if module.precision == torch.bfloat16 else "32-true",
        benchmark=module.has_fixed_shapes,
        max_epochs=1,
        callbacks=[callback],
        # By default, Lightning would take its ranks from the variables of Slurm, LSF or MPI.
        plugins=[TorchElasticEnvironment() if ranks.count > 1 else LightningEnvironment()],
        default_root_dir=folder,
        use_distributed_sampler=False,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


class CheckpointCallback(pl.Callback):
    """A callback that saves checkpoints, counts steps, sets the learning rate and logs curves."""

    def __init__(
        self,
        module: TrainingModule,
        state: Checkpoint,
        path: Path,
        log: Log,
        advance: Callable[[int], None],
    ) -> None:
        self._module, self._state, self._path = module, state, path
        self._log, self._advance = log, advance
        self._saved_at = time.monotonic()
        self.signal = 0
        self._unread: list[torch.Tensor] = []
        self._gradient_norm = torch.zeros(())

    def on_train_start(self, trainer: pl.Trainer, *_: Any) -> None:
        if self._state.step:
            trainer.optimizers[0].load_state_dict(self._state.optimizer)
        # Lightning's handler would exit with status 0, as if training had finished.
        # It puts the original handlers back when `fit` returns.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda received, _: setattr(self, "signal", received))
        if not self._state.step:
            with progress(FIRST_POINT, 1):
                point = self._module.measure()
            if point:
                self._log(0, point)
                self._state.curves.append({"step": 0, **point})

    def on_train_batch_start(self, trainer: pl.Trainer, *_: Any) -> None:
        for group in trainer.optimizers[0].param_groups:
            group["lr"] = self._module.settings.rate(self._state.step)

    def on_before_optimizer_step(self, *_: Any) -> None:
        gradients = [each.grad for each in self._module.parameters() if each.grad is not None]
        self._gradient_norm = torch.nn.utils.get_total_norm(gradients)

    def on_train_batch_end(
        self, trainer: pl.Trainer, _module: pl.LightningModule, outputs: Any, *_: Any
    ) -> None:
        state, settings = self._state, self._module.settings
        state.step += 1
        self._advance(1)
        outputs = {**outputs, "gradient_norm": self._gradient_norm}
        self._unread.append(torch.stack([figure.detach().float() for figure in outputs.values()]))
        is_point = settings.is_point(state.step)
        if not (is_point or len(self._unread) >= self._module.steps_between_reads):
            return
        stop = self._read_figures(trainer, list(outputs))
        overdue = time.monotonic() - self._saved_at > self._module.resources.checkpoint_seconds
        if is_point:
            self._log(state.step, self._add_point())  # first, so that a kill loses no point
            self._save(trainer)
        elif stop or overdue:
            self._save(trainer)
        if stop:
            note(f"  stopped after step {state.step:,}; the same command resumes")
            raise SystemExit(128 + (self.signal or signal.SIGTERM))

    def _read_figures(self, trainer: pl.Trainer, names: list[str]) -> bool:
        """Add the latest steps' metrics to the running sums, and return whether to stop training.

        Training stops if any of its processes has received SIGTERM or Ctrl-C. One exchange between
        the processes both averages their metrics and tells them all of the signal.
        """
        signalled = torch.full_like(self._unread[0], self.signal)
        shared, sums = torch.stack([*self._unread, signalled]), self._state.sums
        *steps, stop = trainer.strategy.reduce(shared, reduce_op="mean").cpu()
        self._unread = []
        for figures in steps:
            for name, figure in zip(names, figures, strict=True):
                sums[name] = sums.get(name, 0.0) + figure.double()
        _check_finite(math.isfinite(sums["loss"]), "The loss", self._state.step)
        return bool(stop.any())

    def _add_point(self) -> dict[str, float]:
        state = self._state
        steps = state.step - (state.curves[-1]["step"] if state.curves else 0)
        point = {name: float(total) / steps for name, total in state.sums.items()}
        point["learning_rate"] = self._module.settings.rate(state.step - 1)
        point |= self._module.measure()
        _check_finite(all(map(math.isfinite, point.values())), "A held-out figure", state.step)
        state.curves.append({"step": state.step, **point})
        state.sums = {}
        return point

    def _save(self, trainer: pl.Trainer) -> None:
        is_finite = all(weights.isfinite().all() for weights in self._module.parameters())
        _check_finite(is_finite, "A weight", self._state.step)
        if trainer.is_global_zero:
            self._state.module = self._module.state_dict()
            self._state.optimizer = trainer.optimizers[0].state_dict()
            self._state.save(self._path)
        self._saved_at = time.monotonic()


def _check_finite(is_finite: bool, what: str, step: int) -> None:
    if not is_finite:
        raise KeimaError(f"{what} is not finite at step {step}. Lower the stage's learning_rate.")
