"""One random model in transformers, which peer.py starts as `worker.py MODEL DEVICE` and talks to through stdin."""

import functools
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import torch
import transformers
from torch._dynamo.utils import counters

SHAPES = Path(__file__).parent.parent / "shapes"
MOST_SAMPLES, ENOUGH_US = 21, 1.5e6


@dataclass(frozen=True)
class Job:
    """A bench.Workload of rows.lua, and whether it is compiled."""

    compiled: bool
    batch: int
    cached: int
    prompt: int
    tokens: int
    sampling: tuple[tuple[str, float], ...]

    @classmethod
    def parse(cls, fields: dict[str, str]) -> "Job":
        sizes = (int(fields[key]) for key in ("batch", "cached", "prompt", "tokens"))
        kinds = {"temperature": float, "top_k": int, "top_p": float}
        sampling = tuple((key, kind(fields[key])) for key, kind in kinds.items() if key in fields)
        return cls(fields["mode"] == "compiled", *sizes, sampling)


class Runner:
    """Its jobs differ only in how they sample, and so share what has been compiled."""

    def __init__(self, name: str, device: str) -> None:
        self.config = transformers.AutoConfig.from_pretrained(SHAPES / name)
        transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(self.config)]  # imports the model's code now
        self.device = torch.device(device)
        self.static_cache: transformers.StaticCache | None = None

    @functools.cached_property
    def model(self) -> transformers.PreTrainedModel:
        torch.get_device_module(self.device).set_device(self.device)
        with self.device:
            model = transformers.AutoModelForCausalLM.from_config(
                self.config, dtype=torch.bfloat16, attn_implementation="sdpa"
            )
        torch.cuda.empty_cache()
        model.generation_config = transformers.GenerationConfig(pad_token_id=0)  # with no token that ends a reply
        return model.eval().requires_grad_(False)

    @functools.cached_property
    def compiled_model(self) -> Callable[..., object]:
        return torch.compile(self.model)

    def prompts(self, batch: int, length: int) -> torch.Tensor:
        """As in bench/prompt.lua."""
        return ((torch.arange(1, length + 1) + torch.arange(batch)[:, None]) % 100).to(self.device)

    def fresh_cache(self, job: Job) -> transformers.Cache | None:
        """A static cache makes `generate` compile its step. Keeping it spares a new CUDA graph in every call."""
        if not job.compiled:
            return transformers.DynamicCache(config=self.config) if job.cached else None
        if self.static_cache is None:
            self.static_cache = transformers.StaticCache(self.config, job.cached + job.prompt + job.tokens)
        else:
            self.static_cache.reset()
        return self.static_cache

    def decode(self, job: Job) -> Callable[[], object]:
        earlier, cache = self.prompts(job.batch, job.cached), self.fresh_cache(job)
        if job.cached:
            self.model(earlier, past_key_values=cache, use_cache=True, logits_to_keep=1)
        ids = torch.cat([earlier, self.prompts(job.batch, job.prompt)], dim=1)
        options = dict(job.sampling, do_sample=bool(job.sampling), attention_mask=torch.ones_like(ids))
        if cache is not None:
            options["past_key_values"] = cache

        def generate() -> None:
            replies = self.model.generate(ids, max_new_tokens=job.tokens, **options)
            assert replies.shape[1] == ids.shape[1] + job.tokens, "the reply ended early"

        return generate

    def prefill(self, job: Job) -> Callable[[], object]:
        model = self.compiled_model if job.compiled else self.model
        return functools.partial(model, self.prompts(job.batch, job.prompt), use_cache=True, logits_to_keep=1)

    @torch.no_grad()
    def sample(self, job: Job) -> float:
        call = self.decode(job) if job.tokens else self.prefill(job)
        synchronize = torch.get_device_module(self.device).synchronize
        synchronize(self.device)
        start = time.perf_counter()
        call()
        synchronize(self.device)
        return (time.perf_counter() - start) * 1e6

    def warm_up(self, job: Job) -> None:
        """Whole calls, since attention may make a plan for each length. The second is the first on a used cache."""
        for _ in range(2 if job.compiled else 1):
            self.sample(job)
        assert not job.compiled or counters["stats"]["unique_graphs"], "transformers did not compile the model"

    def median_time(self, job: Job) -> float:
        times: list[float] = []
        while len(times) < MOST_SAMPLES and (len(times) % 2 == 0 or sum(times) < ENOUGH_US):
            times.append(self.sample(job))
        return statistics.median(times)


def attempt(action: Callable[[Job], object], job: Job) -> str | None:
    """The result as text, or the first line of the error."""
    try:
        result = action(job)
    except Exception as error:
        traceback.print_exc(limit=-3)
        return f"{type(error).__name__}: {error}".splitlines()[0]
    return None if result is None else str(result)


def main() -> None:
    transformers.logging.set_verbosity_error()
    runner, connection = Runner(*sys.argv[1:]), Connection(sys.stdin.fileno())
    failures: dict[Job, str | None] = {}
    while True:
        request, fields = connection.recv()
        jobs = [Job.parse(each) for each in fields]
        if request == "prepare":
            failures = {job: attempt(runner.warm_up, job) for job in jobs}
            connection.send("ready")
        else:
            connection.send(failures[jobs[0]] or attempt(runner.median_time, jobs[0]))


main()
