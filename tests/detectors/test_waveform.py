import pytest
import torch
from conftest import ROOT
from torch import nn
from torch._dynamo.exc import TorchDynamoException
from torch.nn import functional as F

from audioanom import AudioanomWarning
from audioanom.audio import causal, mulaw
from audioanom.config.loading import load_config
from audioanom.detectors.waveform import CAEConfig, WaveNetConfig
from audioanom.inference.compiled import CompiledOnFirstUse
from audioanom.models import model_config


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def small_wavenet(kernel_size=3, stacks=2, layers=3):
    return WaveNetConfig("wavenet", stacks, layers, kernel_size, 8, 12).build_network()


def paper_network(name):
    return load_config(ROOT / "configs" / "paper" / f"{name}.yaml").model.build_network()


def textbook_logits(net, codes, kernel_size, dilations):
    """WaveNet as it is usually written, with Conv1d layers that share `net`'s weights."""

    def conv(linear, signal, kernel=1, dilation=1):
        weight = linear.weight.unflatten(1, (kernel, -1)).transpose(1, 2)
        padded = F.pad(signal, ((kernel - 1) * dilation, 0))
        return F.conv1d(padded, weight, linear.bias, dilation=dilation)

    levels = codes / 127.5 - 1
    signal = conv(net.input, torch.cat([torch.zeros(len(codes), 1), levels[:, :-1]], 1)[:, None])
    skip = 0
    for layer, dilation in enumerate(dilations):
        content, gate = conv(net.gates[layer].conv, signal, kernel_size, dilation).chunk(2, dim=1)
        gated = torch.tanh(content) * torch.sigmoid(gate)
        skip = skip + conv(net.skips[layer], gated)
        if layer < len(dilations) - 1:
            signal = signal + conv(net.residuals[layer], gated)
    return conv(net.output, conv(net.hidden, skip.relu()).relu()).transpose(1, 2)


@pytest.mark.parametrize(("kernel_size", "time"), [(2, 100), (3, 100), (3, 5)])
def test_wavenet_equals_the_textbook_in_outputs_and_gradients(kernel_size, time):
    net, codes = small_wavenet(kernel_size), torch.randint(256, (3, time))
    for weight in net.parameters():
        nn.init.normal_(weight, std=0.4)  # far enough from zero for the gates to bend
    expected = textbook_logits(net, codes, kernel_size, [1, 2, 4] * 2)
    torch.testing.assert_close(net(codes), expected, atol=1e-4, rtol=0)

    expected_loss = F.cross_entropy(expected.transpose(1, 2), codes)
    torch.testing.assert_close(
        torch.autograd.grad(net.loss(codes), list(net.parameters())),
        torch.autograd.grad(expected_loss, list(net.parameters())),
        atol=1e-4,
        rtol=0,
    )


@torch.no_grad()
def test_paper_size_wavenet_equals_the_textbook():
    net, codes = paper_network("wavenet"), torch.randint(256, (1, 1100))
    expected = textbook_logits(net, codes, 3, [2**n for n in range(10)] * 2)
    torch.testing.assert_close(net(codes), expected, atol=1e-4, rtol=0)
    assert net.context_before == 4093  # the paper's Eq. 3


@torch.no_grad()
def outputs_moved_by(net, sample, time):
    codes = torch.randint(100, (2, time))
    changed = codes.clone()
    changed[0, sample] = 255
    moved = (net(changed) != net(codes)).reshape(2, time, -1).any(dim=2)
    assert not moved[1].any(), "one item of a batch reached another"
    return moved[0].nonzero().flatten().tolist()


@pytest.mark.parametrize("sample", [0, 17, 58, 59])
def test_a_sample_moves_exactly_the_receptive_field_after_it(sample):
    net = small_wavenet(stacks=1)
    assert net.context_before == 15  # 1 + 2 * (1 + 2 + 4)
    assert outputs_moved_by(net, sample, 60) == list(range(sample + 1, min(sample + 16, 60)))


def test_the_cae_reaches_no_further_than_it_says():
    net = CAEConfig("cae").build_network().eval()
    for module in net.modules():
        if isinstance(module, nn.Conv1d | nn.ConvTranspose1d):
            nn.init.kaiming_normal_(module.weight)  # keeps a change from fading out with depth
    for sample in range(512, 576, 7):
        moved = outputs_moved_by(net, sample, 1024)
        assert sample - net.context_after <= moved[0] < sample
        assert sample < moved[-1] <= sample + net.context_before


@torch.no_grad()
def test_the_paper_cae_has_twenty_layers_and_a_64_step_encoding():
    net = paper_network("cae")
    assert (len(net.encoder), len(net.decoder)) == (10, 10)
    assert net.encoder(torch.zeros(1, 1, 4096)).shape == (1, 2048, 64)


@pytest.mark.parametrize("name", ["wavenet", "cae"])
def test_every_network_learns_a_tone(name):
    net = model_config(name).build_network()
    codes = mulaw.to_codes(0.3 * torch.sin(torch.arange(600) * 0.2)).view(2, 300)
    optimizer = torch.optim.Adam(net.parameters(), 1e-2)
    first = net.loss(codes).item()
    for _ in range(80):
        optimizer.zero_grad()
        net.loss(codes).backward()
        optimizer.step()
    assert net.loss(codes).item() < first / 2
    audio = mulaw.to_audio(codes)
    assert (net.expected_audio(codes) - audio).square().mean() < audio.square().mean() / 4


@pytest.mark.parametrize("name", ["wavenet", "cae"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_bf16_gives_close_results_in_float32(name, device):
    net = model_config(name).build_network().to(device)
    codes = torch.randint(256, (2, 256), device=device)
    exact = net.loss(codes)
    with torch.autocast(device, torch.bfloat16):
        results = net.loss(codes), net.expected_audio(codes), net.paper_levels(codes)
    assert {result.dtype for result in results} == {torch.float32}
    assert results[0] != exact
    assert results[0].item() == pytest.approx(exact.item(), rel=0.02)
    results[0].backward()
    assert all(weight.grad.isfinite().all() for weight in net.parameters())


def test_mu_law_clamps():
    codes = mulaw.to_codes(torch.tensor([-1.5, -1, 1, 1.05]))
    assert codes.tolist() == [0, 0, 255, 255]
    assert mulaw.to_levels(codes).tolist() == pytest.approx([-1, -1, 1, 1])


def test_without_a_compiler_the_plain_function_runs(monkeypatch):
    def no_compiler(*_):
        raise TorchDynamoException("no C compiler")

    monkeypatch.setattr(torch, "compile", lambda *_, **__: no_compiler)
    with pytest.warns(AudioanomWarning, match="no C compiler"):
        assert CompiledOnFirstUse(torch.neg)(torch.ones(1)) == -1


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.slow
def test_the_compiled_loss_gives_the_plain_results_and_gradients(device):
    net = model_config("wavenet", layers_per_stack=3).build_network(scenes=2).to(device)
    codes, scene = torch.randint(256, (2, 90), device=device), torch.arange(2, device=device)
    # On a CPU only the tracing is checked, since generating code takes a minute.
    traced = torch.compile(net.loss, backend="inductor" if device == "cuda" else "aot_eager")
    results = []
    for loss in (net.loss(codes, scene), traced(codes, scene)):
        results.append([loss, *torch.autograd.grad(loss, list(net.parameters()))])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("dilation", "time"), [(1, 2), (1, 24), (4, 24), (12, 24)])
def test_every_form_of_the_causal_convolution_agrees(dilation, time):
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(2, time, 5), (7, 15), 7]]
    signal, weight, bias = inputs
    lags, push = [2 * dilation, dilation, 0], torch.randn(2, time, 7)
    traced_copies = torch.compile(causal.delayed_copies, backend="eager", dynamic=False)
    expected, *others = (
        [output, *torch.autograd.grad(output, inputs, push)]
        for output in (
            causal.causal_conv(*inputs, dilation),
            causal.winograd(*inputs, dilation),
            F.linear(causal.delayed_copies(signal, lags), weight, bias),
            F.linear(traced_copies(signal, lags), weight, bias),
        )
    )
    torch.testing.assert_close(others, [expected] * 3, atol=1e-4, rtol=0)
