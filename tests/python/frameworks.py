"""Short training runs in each framework, which take its own options and return the buckets that DDP ended up with."""

import torch
from torch.nn.parallel import DistributedDataParallel

import ddpsim
from training import SHORT, STEPS, Net, buckets_of, record, tokens, train


def steps_for(folder):
    return STEPS if folder else 3


def plain(_scratch, folder=None, **options):
    model = DistributedDataParallel(Net(), **options)
    if folder:
        record(model, folder)
    else:
        train(model, steps_for(folder))
    return buckets_of(model)


def one_device(_scratch, folder):
    record(Net(), folder)


def trainer(scratch, folder=None, **options):
    import transformers

    config = transformers.GPT2Config(vocab_size=999, n_positions=32, n_embd=160, n_layer=2, n_head=2, use_cache=False)
    arguments = transformers.TrainingArguments(
        scratch,
        max_steps=steps_for(folder),
        per_device_train_batch_size=1,
        gradient_accumulation_steps=2,
        use_cpu=True,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **options,
    )
    run = transformers.Trainer(
        transformers.GPT2LMHeadModel(config),
        arguments,
        train_dataset=[{"input_ids": tokens(), "labels": tokens()}] * 64,
        callbacks=[ddpsim.TrainerCallback(folder, **SHORT)] if folder else [],
    )
    run.train()
    return buckets_of(run.model_wrapped)


def lightning(scratch, folder=None, devices=2, **options):
    import lightning.pytorch as pl

    buckets = []

    class Module(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = Net()

        def training_step(self, batch):
            return self.net(batch)

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

        def on_train_end(self):
            if devices > 1:
                buckets.extend(buckets_of(self.trainer.strategy.model))

    run = pl.Trainer(
        accelerator="cpu",
        devices=devices,
        strategy=pl.strategies.DDPStrategy(**options) if devices > 1 else "auto",
        max_steps=steps_for(folder),
        accumulate_grad_batches=2,
        callbacks=[ddpsim.LightningCallback(folder, **SHORT)] if folder else [],
        default_root_dir=scratch,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    run.fit(Module(), torch.utils.data.DataLoader(tokens().repeat(64), batch_size=32))
    return buckets
