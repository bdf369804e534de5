"""The workloads in eager PyTorch. Each class has the functions and parameter names of its file under models/."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import torch
from peer import Trial, fashion_mnist, serve
from torch import Tensor, nn, optim
from torch.nn import functional

Columns = Sequence[Tensor]
Layer = Callable[[Tensor], Tensor]
bce = functional.binary_cross_entropy_with_logits


class Mlp(nn.Module):
    def __init__(self, *widths: int, act: Layer = functional.relu, layer: type[nn.Linear] = nn.Linear) -> None:
        super().__init__()
        self.act = act
        for k, (inputs, outputs) in enumerate(pairwise(widths), 1):
            self.add_module(f"fc{k}", layer(inputs, outputs))

    def forward(self, x: Tensor) -> Tensor:
        *hidden, last = self.children()
        for layer in hidden:
            x = self.act(layer(x))
        result: Tensor = last(x)
        return result


def descend(optimizer: optim.Optimizer, loss: Tensor, clip_norm: float | None = None) -> Tensor:
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    if clip_norm:
        nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], clip_norm)
    optimizer.step()
    return loss.detach()


def pick(rows: Tensor, columns: Tensor) -> Tensor:
    return rows.gather(1, columns[:, None])[:, 0]


def batches(data: Columns, size: int, epochs: int = 1, shuffle: bool = True) -> Iterator[Columns]:
    for _ in range(epochs):
        if shuffle:
            for rows in torch.split(torch.randperm(len(data[0]), device=data[0].device), size):
                yield [column[rows] for column in data]
        else:
            yield from zip(*(torch.split(column, size) for column in data), strict=True)


class Workload(nn.Module):
    """A train_step over `data()`, in batches of `batch`, for `epochs`."""

    batch: int
    epochs: int
    shuffle = True
    data: Callable[[], Columns]
    train_step: Callable[..., Columns]

    def run(self, data: Columns) -> float:
        for batch in batches(data, self.batch, self.epochs, self.shuffle):
            losses = [loss.item() for loss in self.train_step(*batch)]
        return float(losses[0])

    def first_batch(self, data: Columns) -> Columns:
        return [column[: self.batch] for column in data]


class Classifier(Workload, Mlp):
    optimizer: optim.Optimizer

    def train_step(self, x: Tensor, y: Tensor) -> Columns:
        return (descend(self.optimizer, functional.cross_entropy(self(x), y)),)


class Regressor(Workload, Mlp):
    optimizer: optim.Optimizer
    shuffle = False

    def train_step(self, x: Tensor, y: Tensor) -> Columns:
        return (descend(self.optimizer, functional.mse_loss(self(x), y)),)


class XorClassifier(Classifier):
    batch, epochs = 32, 30

    def data(self) -> Columns:
        x = torch.rand(512, 2) * 2 - 1
        return x, ((x[:, 0] > 0) != (x[:, 1] > 0)).long()


class MlpSmall(XorClassifier):
    def __init__(self) -> None:
        super().__init__(2, 32, 32, 2)
        self.optimizer = optim.Adam(self.parameters(), 0.01)


class MlpBig(Classifier):
    batch, epochs = 128, 3

    def __init__(self) -> None:
        super().__init__(784, 256, 256, 10)
        self.optimizer = optim.Adam(self.parameters(), 1e-3)

    def data(self) -> Columns:
        y = torch.arange(2048) % 10
        return torch.randn(2048, 784) + 3 * torch.randn(10, 784)[y], y


class LoraLinear(nn.Linear):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.requires_grad_(False)
        self.lora_A, self.lora_B = nn.Linear(inputs, 4, bias=False), nn.Linear(4, outputs, bias=False)
        nn.init.zeros_(self.lora_B.weight)

    def forward(self, x: Tensor) -> Tensor:
        adapted: Tensor = super().forward(x) + self.lora_B(self.lora_A(x))
        return adapted


class Lora(XorClassifier):
    def __init__(self) -> None:
        super().__init__(2, 64, 64, 2, layer=LoraLinear)
        self.optimizer = optim.AdamW([p for p in self.parameters() if p.requires_grad], 0.01)


class Linreg(Regressor):
    batch, epochs = 256, 50

    def __init__(self) -> None:
        super().__init__(2, 1)
        self.optimizer = optim.SGD(self.parameters(), 0.1)

    def data(self) -> Columns:
        x = torch.linspace(-1, 1, 200000).view(-1, 2)
        return x, x @ torch.tensor([[3.0], [2.0]]) + 1 + 0.5 * torch.randn(100000, 1)


class TanhMlp(Regressor):
    batch, epochs = 16, 100

    def __init__(self) -> None:
        super().__init__(4, 32, 1, act=torch.tanh)
        self.optimizer = optim.SGD(self.parameters(), 0.01)

    def data(self) -> Columns:
        x = torch.randn(16, 4)
        return x, x @ torch.tensor([[2.0], [-1.0], [0.5], [3.0]]) + 0.1 * torch.randn(16, 1)


class Mnist(Workload, Mlp):
    batch = 32

    def __init__(self) -> None:
        super().__init__(784, 128, 10)
        self.optimizer = optim.SGD(self.parameters(), 0.1)

    def data(self) -> Columns:
        images, labels = fashion_mnist()
        return torch.from_numpy(images), torch.from_numpy(labels).long()

    def eval_step(self, x: Tensor, y: Tensor) -> Columns:
        logits = self(x.float() / 255)
        return functional.cross_entropy(logits, y), (logits.argmax(1) == y).float().mean()

    def train_step(self, x: Tensor, y: Tensor) -> Columns:
        loss, accuracy = self.eval_step(x, y)
        return descend(self.optimizer, loss), accuracy

    def run(self, data: Columns) -> float:
        for batch in batches([column[:48000] for column in data], self.batch):
            for metric in self.train_step(*batch):
                metric.item()
        with torch.no_grad():
            held_out = batches([column[48000:] for column in data], self.batch, shuffle=False)
            metrics = [[metric.item() for metric in self.eval_step(*batch)] for batch in held_out]
        return float(sum(loss for loss, _ in metrics) / len(metrics))


class Vae(Workload):
    batch, epochs = 32, 10

    def __init__(self) -> None:
        super().__init__()
        self.enc, self.mu, self.logvar = nn.Linear(100, 128), nn.Linear(128, 4), nn.Linear(128, 4)
        self.dec = Mlp(4, 128, 100)
        self.optimizer = optim.Adam(self.parameters(), 1e-3)

    def data(self) -> Columns:
        return ((torch.rand(512, 100) < 0.2).float(),)

    def train_step(self, x: Tensor) -> Columns:
        h = self.enc(x).relu()
        mu, logvar = self.mu(h), self.logvar(h)
        logits = self.dec(mu + (logvar / 2).exp() * torch.randn_like(mu))
        divergence = (mu.square() + logvar.exp() - logvar - 1).sum() / 2
        return (descend(self.optimizer, (bce(logits, x, reduction="sum") + divergence) / len(x)),)


class Gan(Workload):
    batch, epochs = 64, 10

    def __init__(self) -> None:
        super().__init__()
        self.g, self.d = Mlp(4, 32, 32, 2), Mlp(2, 32, 32, 1, act=lambda h: functional.leaky_relu(h, 0.2))
        self.g_opt, self.d_opt = (optim.Adam(net.parameters(), 5e-4, (0.5, 0.999)) for net in (self.g, self.d))

    def data(self) -> Columns:
        return (0.5 * torch.randn(1024, 2),)

    def generated(self, like: Tensor) -> Tensor:
        fake: Tensor = self.g(torch.randn(len(like), 4, device=like.device))
        return fake

    def judged(self, x: Tensor, label: float) -> Tensor:
        logits = self.d(x)
        return bce(logits, torch.full_like(logits, label))

    def train_step(self, real: Tensor) -> Columns:
        with torch.no_grad():
            fake = self.generated(real)
        d_loss = descend(self.d_opt, self.judged(real, 1) + self.judged(fake, 0))
        return d_loss, descend(self.g_opt, self.judged(self.generated(real), 1))


class ConvAe(Workload):
    batch, epochs = 32, 5

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(i, o, 3, stride=2, padding=1) for i, o in [(1, 16), (16, 32)])
        self.up1, self.up2 = (nn.ConvTranspose2d(i, o, 4, stride=2, padding=1) for i, o in [(32, 16), (16, 1)])
        self.optimizer = optim.Adam(self.parameters(), 1e-3)

    def data(self) -> Columns:
        return ((torch.rand(512, 1, 16, 16) < 0.2).float(),)

    def train_step(self, x: Tensor) -> Columns:
        h = x
        for layer in (self.conv1, self.conv2, self.up1):
            h = layer(h).relu()
        return (descend(self.optimizer, bce(self.up2(h), x)),)


def transitions(reward: Tensor, ending: float) -> Columns:
    """obs, action, reward, next_obs, done"""
    count = len(reward)
    done = (torch.rand(count) < ending).float()
    return torch.randn(count, 4), torch.randint(2, (count,)), reward, torch.randn(count, 4), done


class Dqn(Workload):
    batch = 64

    def __init__(self) -> None:
        super().__init__()
        self.q, self.target = Mlp(4, 64, 64, 2), Mlp(4, 64, 64, 2)
        self.target.load_state_dict(self.q.state_dict())
        self.optimizer = optim.Adam(self.q.parameters(), 5e-4)

    def data(self) -> Columns:
        return transitions(torch.rand(1064), 0.1)

    def act(self, obs: Tensor) -> Columns:
        with torch.no_grad():
            return (self.q(obs).argmax(1),)

    def train_step(self, obs: Tensor, action: Tensor, reward: Tensor, next_obs: Tensor, done: Tensor) -> Columns:
        with torch.no_grad():
            wanted = reward + 0.99 * (1 - done) * pick(self.target(next_obs), self.q(next_obs).argmax(1))
        loss = descend(self.optimizer, functional.huber_loss(pick(self.q(obs), action), wanted), clip_norm=10)
        with torch.no_grad():
            torch._foreach_lerp_(list(self.target.parameters()), list(self.q.parameters()), 0.005)
        return (loss,)

    def run(self, data: Columns) -> float:
        for seen in range(1, len(data[0]) + 1):
            self.act(data[0][seen - 1 : seen])[0].item()
            if seen >= self.batch:
                rows = torch.randint(seen, (self.batch,), device=data[0].device)
                loss = self.train_step(*(column[rows] for column in data))[0].item()
        return float(loss)


class Ppo(Workload):
    batch, epochs = 64, 4

    def __init__(self) -> None:
        super().__init__()
        self.policy, self.value = Mlp(4, 64, 64, 2, act=torch.tanh), Mlp(4, 64, 64, 1, act=torch.tanh)
        self.optimizer = optim.Adam(self.parameters(), 1e-3)

    def data(self) -> Columns:
        return transitions(torch.ones(5120), 0.05)

    def advantages(self, obs: Tensor, action: Tensor, reward: Tensor, next_obs: Tensor, done: Tensor) -> Columns:
        value, alive = self.value(obs)[:, 0], 1 - done
        surprise = reward + 0.99 * alive * self.value(next_obs)[:, 0] - value
        backwards = [0.0]
        for delta, carry in zip(surprise.flip(0).tolist(), alive.flip(0).tolist(), strict=True):
            backwards.append(delta + 0.99 * 0.95 * carry * backwards[-1])
        gae = value.new_tensor(backwards[:0:-1])
        normalised = (gae - gae.mean()) / (gae.std(correction=0) + 1e-8)
        return pick(self.policy(obs).log_softmax(1), action), normalised, gae + value

    def train_step(self, obs: Tensor, action: Tensor, old_logp: Tensor, advantage: Tensor, returns: Tensor) -> Columns:
        logp = self.policy(obs).log_softmax(1)
        ratio = (pick(logp, action) - old_logp).exp()
        gain = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
        entropy = -(logp.exp() * logp).sum(1).mean()
        loss = 0.5 * functional.mse_loss(self.value(obs)[:, 0], returns) - gain - 0.01 * entropy
        return (descend(self.optimizer, loss, clip_norm=0.5),)

    def run(self, data: Columns) -> float:
        for rollout in batches(data, 1024, shuffle=False):
            with torch.no_grad():
                scores = self.advantages(*rollout)
            loss = super().run((*rollout[:2], *scores))
        return loss


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "mlp_small": MlpSmall,
    "mlp_big": MlpBig,
    "vae": Vae,
    "gan": Gan,
    "dqn": Dqn,
    "ppo": Ppo,
    "lora": Lora,
    "conv_ae": ConvAe,
    "linreg": Linreg,
    "mnist": Mnist,
    "tanh_mlp": TanhMlp,
}


def resetting(model: Workload, device: torch.device) -> Callable[[], None]:
    start = {key: value.clone() for key, value in model.state_dict().items()}

    def reset() -> None:
        """Zeroes the optimizers' state in place, so that no timed run allocates it."""
        model.load_state_dict(start)
        for optimizer in (member for member in vars(model).values() if isinstance(member, optim.Optimizer)):
            for slot in (slot for slots in optimizer.state.values() for slot in slots.values()):
                slot.zero_()
        if device.type == "cuda":
            torch.cuda.synchronize(device)

    return reset


def make_trial(model: Workload) -> Trial:
    data = model.data()
    return Trial(lambda: model.run(data), resetting(model, torch.device("cpu")))


def prepare(name: str) -> Trial:
    torch.manual_seed(0)
    return make_trial(WORKLOADS[name]())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog='Reads lines of "WORKLOAD RUNS".')
    parser.add_argument("--threads", type=int, default=1)
    torch.set_num_threads(parser.parse_args().threads)
    serve(f"PyTorch {torch.__version__}", prepare)


if __name__ == "__main__":
    main()
