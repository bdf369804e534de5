"""The artifacts that the folder holds: pack.py compiles them, and the stages pick theirs by role."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

Role = Literal["checked", "workload", "large", "products", "alternative"]

SHALLOW = ["mnist", "mlp_big", "gan", "mlp_small", "vae", "dqn", "ppo", "lora", "conv_ae", "tanh_mlp", "linreg"]
DEEP = ["resnet", "gpt", "cnn"]
GPT2 = "-DBATCH=8 -DLAYERS=12 -DWIDTH=768 -DHEADS=12 -DVOCABULARY=50257 -DCONTEXT=1024"
MAPPING_KNOBS = ["family=1", "splits=1", "blocks=1", "tile=1", "depth=1"]
RACED = ["mnist", "mlp_big", "gan", "conv_ae", "resnet", "gpt", "products", "products-bf16", "attention-bf16"]

VARIANTS = {
    "f16": "-precision f16",
    "bf16": "-precision bf16",
    "tf32": "-precision tf32",
    "cublas": "-gemm cublas",
    "sm_80": "",  # nncc's default, which a later card runs too
    "sm_75": "",
}

CHECKED_SIZES = {  # so that the comparison also ends on the simulator, and under compute-sanitizer
    "cnn": "-DBATCH=6 -DCHANNELS=8",
    "gpt": "-DBATCH=3 -DLAYERS=1 -DWIDTH=48 -DCONTEXT=24 -DADAM_EPS=1e-5",  # the keys' bias has only rounding to learn
    "gru": "-DSTEPS=4",
    "resnet": "-DBATCH=6 -DCHANNELS=8 -DSIDE=12",
    "wgan_gp": "",
}

TOKEN_SIZES = {  # of what is only timed, for trying the check on the simulator
    "attention": "-DTOKEN_SIZES",
    "cnn": "-DBATCH=2 -DCHANNELS=2",
    "gpt": "-DBATCH=1 -DLAYERS=1 -DWIDTH=16 -DHEADS=1",
    "products": "-DTOKEN_SIZES",
    "resnet": "-DBATCH=2 -DCHANNELS=2",
}


@dataclass(frozen=True)
class Artifact:
    model: str  # the stem of its source
    roles: tuple[Role, ...]
    stem: str = ""  # of its name, if that is not the model's
    sizes: str = ""
    variants: tuple[str, ...] = ()
    knob: str = ""
    is_heavy: bool = False  # too much for the simulator

    @property
    def base(self) -> str:
        """The name without the knob."""
        return "-".join([self.stem or self.model, *self.variants])

    @property
    def name(self) -> str:
        return f"{self.base}-{self.knob.replace('=', '')}" if self.knob else self.base

    @property
    def path(self) -> str:
        return f"nvptx/{self.name}.so"

    @property
    def precision(self) -> str:
        return next((variant for variant in self.variants if variant in ("f16", "bf16", "tf32")), "f32")

    @property
    def is_rounded(self) -> bool:
        """It needs the wider tolerances."""
        return self.precision != "f32" and self.model != "exact"

    def is_named(self, name: str) -> bool:
        """A pattern, as in "gpt*". An alternative goes with the artifact that it is raced against."""
        return fnmatchcase(self.base, name)

    def with_variants(self, *names: str) -> list["Artifact"]:
        """Each name is as "bf16-cublas", or empty."""
        return [replace(self, variants=tuple(filter(None, name.split("-")))) for name in names]


def checked() -> list[Artifact]:
    def check(model: str, *variants: str, stem: str = "", sizes: str = "") -> list[Artifact]:
        return Artifact(model, ("checked",), stem, sizes).with_variants(*variants)

    large = Artifact("exact", ("checked",), "exact_large", "-DLARGE", is_heavy=True)
    return [
        *check("exact", "f16", "bf16", "tf32", "cublas", "bf16-cublas", "bf16-sm_80", "f16-sm_75"),
        *large.with_variants("", "bf16", "tf32", "bf16-cublas"),
        *check("attention", "", "f16", "bf16", stem="attention_small", sizes="-DCHECKED"),
        *(a for model, sizes in CHECKED_SIZES.items() for a in check(model, "", stem=f"{model}_small", sizes=sizes)),
        *(a for model in ("conv_ae", "mlp_big", "tanh_mlp") for a in check(model, "f16", "bf16")),
        *check("mlp_big", "tf32", "cublas"),
        *check("gan", "sm_80", "sm_75"),
        *check("mnist", "sm_80"),
    ]


def timed(token_sizes: bool) -> list[Artifact]:
    def heavy(model: str, role: Role, *variants: str, stem: str = "", sizes: str = "") -> list[Artifact]:
        sizes = TOKEN_SIZES[model] if token_sizes else sizes
        return Artifact(model, (role,), stem, sizes, is_heavy=not token_sizes).with_variants(*variants)

    return [
        *(Artifact(model, ("checked", "workload")) for model in SHALLOW),
        *(a for model in DEEP for a in heavy(model, "workload", "", "tf32", "bf16")),
        *heavy("gpt", "large", "bf16", "bf16-cublas", stem="gpt2", sizes=GPT2),
        *heavy("attention", "large", "bf16"),
        *heavy("products", "products", "bf16", "tf32", ""),
    ]


def list_artifacts(token_sizes: bool) -> list[Artifact]:
    artifacts = [*timed(token_sizes), *checked()]
    alternatives = [
        replace(artifact, roles=("alternative",), knob=knob)
        for artifact in artifacts
        for knob in ["persistent=1"] * (artifact.name in SHALLOW) + MAPPING_KNOBS * (artifact.name in RACED)
    ]
    return artifacts + alternatives
