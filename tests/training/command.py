"""`annotated train` on a tiny model, as a real process."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pandas as pd
import psutil

from annotated.data import captions

TINY = "--vocab-size 400 --d-model 16 --d-ff 16 --encoder-layers 1 --decoder-layers 1"
TORCHRUN = ["-m", "torch.distributed.run"]


def train_words(folder, options):
    pairs = folder / "pairs.tsv"
    pairs.write_text("".join(f"{de}\t{en}\n" for de, en in captions()[:50]), "utf-8")
    return ["train", "--pairs", str(pairs), *f"{TINY} --batch-tokens 300 {options}".split()]


@contextmanager
def process(words, launcher=()):
    """Start the command, and leave nothing of it behind."""
    command = [sys.executable, *launcher, "-m", "annotated", *words]
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, env=environment, **pipes) as started:
        try:
            yield started
        finally:
            with suppress(psutil.Error):
                for child in psutil.Process(started.pid).children(recursive=True):
                    child.kill()
            started.kill()


def wait_for(started, text):
    """Read the process's progress up to a line with this text."""
    lines = []
    for line in started.stderr:
        lines.append(line)
        if text in line:
            return time.sleep(0.02)
    raise AssertionError("".join(lines))


def finish(started):
    """Wait for the process, which must succeed."""
    progress = started.communicate(timeout=120)[1]
    assert started.returncode == 0, progress


def curve(folder):
    """A run's log, without the column that differs from run to run."""
    return pd.read_csv(folder / "log.csv").drop(columns="seconds")
