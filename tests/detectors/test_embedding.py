import json
import shutil
import sys

import numpy as np
import pytest
import soundfile
import torch
import transformers
from conftest import hum, noise, with_whistles
from safetensors.torch import load_file, save_file

import audioanom
from audioanom.detectors.embedding import encoder as encoder_module
from audioanom.detectors.embedding.encoder import Encoder
from audioanom.inference.events import Frames
from audioanom.inference.model_file import read_model_file, write_model_file

pytestmark = pytest.mark.slow

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES["intermediate_size"] = 32


def write_encoder(kind, folder):
    """Tiny and random, with a head or a decoder as published ones have."""
    torch.manual_seed(0)
    if kind == "AST":
        config = transformers.ASTConfig(**SIZES, max_length=100)
        model = transformers.ASTForAudioClassification(config)
        torch.nn.init.normal_(model.base_model.embeddings.position_embeddings, std=0.02)
        extractor = transformers.ASTFeatureExtractor(max_length=100)
    elif kind == "Whisper":
        sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
        sizes = {f"{part}_{k}": v for k, v in sizes.items() for part in ("encoder", "decoder")}
        config = transformers.WhisperConfig(d_model=32, init_std=0.2, **sizes)
        model = transformers.WhisperForConditionalGeneration(config)
        extractor = transformers.WhisperFeatureExtractor()
    else:
        config = getattr(transformers, f"{kind}Config")(**SIZES, conv_dim=[8] * 7)
        model = getattr(transformers, f"{kind}ForCTC")(config)
        extractor = transformers.Wav2Vec2FeatureExtractor()
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return model.eval(), extractor


def fit_keys(folder, *keys):
    soundfile.write(folder / "normal.flac", hum(60, seed=0), 8000)
    return [f"data.root={folder}/normal.flac", f"output_dir={folder}/run", *keys]


@pytest.fixture(scope="module", params=["AST", "Whisper"])
def model_file(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    write_encoder(request.param, folder / "encoder")
    keys = f"model.encoder={folder}/encoder", "model.memory_size=40", "audio.sample_rate=8000"
    audioanom.fit("embedding", *fit_keys(folder, *keys))
    shutil.rmtree(folder / "encoder")  # the model file must not need it
    return folder / "run/model.safetensors"


def test_it_finds_a_burst_with_a_bounded_memory(model_file):
    detector, audio = audioanom.load(model_file), hum(12, seed=0)
    audio[40_000:48_000] += 30 * noise(1, seed=9)
    *others, event = sorted(detector.detect(audio, 8000), key=lambda event: event.score)
    assert (event.onset_s, event.offset_s) == pytest.approx((5, 6), abs=0.76)
    # The threshold comes from 18 s of audio, so the hum itself may just pass it.
    assert len(others) <= 1
    assert all(other.score < 1.1 * detector.threshold for other in others)
    assert np.median(detector.score(hum(12, seed=1), 8000).score) == pytest.approx(1, abs=0.3)
    assert detector.scorer.calibration["memory"].shape == (40, 32)


@pytest.mark.parametrize("block", [331, 2000, 9001])
def test_any_block_size_gives_the_same_scores_within_two_seconds(model_file, block):
    detector, audio = audioanom.load(model_file), with_whistles(hum(10.2, seed=2), 3, 9.1)
    stream, parts, scored_s = detector.stream(), [], 0
    for start in range(0, len(audio), block):
        parts.append(stream.push(audio[start : start + block]))
        scored_s += len(parts[-1].score) * detector.scorer.frame / 8000
        assert min(start + block, len(audio)) / 8000 - scored_s < 2
    streamed = Frames.join([*parts, stream.finish()]).score
    np.testing.assert_allclose(streamed, detector.score(audio, 8000).score, rtol=1e-4)


def test_the_last_samples_are_heard_and_too_few_are_refused(model_file):
    detector, audio = audioanom.load(model_file), hum(3.2, seed=3)
    usual = detector.score(audio, 8000).score[-1]
    audio[-590:] += 90 * noise(1)[:590]
    assert detector.score(audio, 8000).score[-1] > 1.05 * usual
    with pytest.raises(audioanom.AudioanomError, match="too short"):
        detector.score(audio[:3000], 8000)


@pytest.mark.parametrize("kind", ["AST", "Whisper", "Wav2Vec2", "Hubert", "WavLM"])
def test_embeddings_are_those_of_transformers_and_survive_saving(kind, tmp_path):
    model, extractor = write_encoder(kind, tmp_path)
    samples = {"AST": 16240, "Whisper": 480_000}.get(kind, 8000)  # all that it hears
    audio, encoder = hum(samples / 16000, 0, 16000), Encoder(samples / 16000)
    encoder.fetch(str(tmp_path), layers=2)
    (loaded := Encoder(samples / 16000)).load_state_dict(encoder.state_dict())
    whole = model.model.encoder if kind == "Whisper" else model.base_model
    with torch.no_grad():
        features = extractor(audio, sampling_rate=16000, return_tensors="pt")
        expected = whole(**features).last_hidden_state.mean(dim=1)
        torch.testing.assert_close(loaded(torch.from_numpy(audio)[None], 16000), expected)


def test_a_short_window_keeps_the_first_positions_of_every_band(tmp_path):
    model, _ = write_encoder("AST", tmp_path)
    (encoder := Encoder(0.5)).fetch(str(tmp_path), None)
    before, after = (
        one.embeddings.position_embeddings[0, 2:].unflatten(0, (12, -1))
        for one in (model.base_model, encoder.model)
    )
    assert torch.equal(after, before[:, :4])


def test_code_that_an_encoder_or_a_model_file_names_is_not_used(model_file, tmp_path):
    named = {"auto_map": {"AutoModel": "own.Model"}, "attn_implementation": "not installed"}
    write_encoder("AST", tmp_path)
    (tmp_path / "own.py").write_text("raise SystemExit('it ran')")
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | named))
    (encoder := Encoder(0.5)).fetch(str(tmp_path), None)
    assert b"auto_map" not in encoder.description.numpy().tobytes()
    edited = with_sizes(model_file, tmp_path / "edited.safetensors", named)
    assert audioanom.load(edited).scorer.network.model.config._attn_implementation == "sdpa"


def with_sizes(model_file, path, sizes):
    metadata, tensors = read_model_file(model_file)
    description = json.loads(tensors["network.description"].numpy().tobytes())
    description["sizes"] |= sizes
    tensors["network.description"] = torch.tensor(list(json.dumps(description).encode())).byte()
    write_model_file(path, metadata, tensors)
    return path


@pytest.mark.parametrize(
    "keys", [("hidden_size", "d_model"), ("num_hidden_layers", "encoder_layers")]
)
def test_sizes_that_the_file_has_no_weights_for_are_damage(model_file, tmp_path, keys):
    path = with_sizes(model_file, tmp_path / "huge.safetensors", dict.fromkeys(keys, 10**6))
    with pytest.raises(audioanom.AudioanomError, match="is damaged"):
        audioanom.load(path)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("pickle", "has no model.safetensors"),
        ("text model", "unknown model_type 'bert'"),
        ("missing weights", "lacks 1 tensors"),
        ("too deep", "it has 2 layers"),
        ("offline", "no folder, and the hub did not give it"),
        ("no extra", "audioanom[embedding]"),
    ],
)
def test_an_encoder_that_cannot_be_used_gets_one_line(fault, said, tmp_path, monkeypatch, fails):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(encoder_module, "snapshot_download", offline)
    write_encoder("AST", folder := tmp_path / "encoder")
    weights = folder / "model.safetensors"
    if fault == "pickle":
        torch.save(load_file(weights), folder / "pytorch_model.bin")
        weights.unlink()
    elif fault == "text model":
        (folder / "config.json").write_text('{"model_type": "bert"}')
    elif fault == "missing weights":
        save_file({k: v.clone() for k, v in load_file(weights).items() if "cls" not in k}, weights)
    elif fault == "offline":
        shutil.rmtree(folder)
    elif fault == "no extra":
        monkeypatch.setitem(sys.modules, "transformers", None)
        monkeypatch.delitem(sys.modules, encoder_module.__name__)
    keys = f"model.encoder={folder}", f"model.layers={3 if fault == 'too deep' else 1}"
    assert said in fails("fit", "--config=embedding", *fit_keys(tmp_path, *keys))
