import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from conftest import noise

from audioanom import AudioanomError
from audioanom.config.data import DistortionData
from audioanom.data.distortions import DistortedClips, DistortionDataModule
from audioanom.data.layouts import find_utterances
from audioanom.data.speakers import split_by_speaker
from audioanom.data.speech import load_speech


def write(root, name, seconds=2.6, audio=None, **options):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    audio = noise(seconds, 16000) if audio is None else audio
    soundfile.write(root / name, audio, 16000, **options)


def speakers_by_split(root):
    splits = split_by_speaker(find_utterances(root))
    speakers = {name: {u.speaker for u in utterances} for name, utterances in splits.items()}
    assert sum(map(len, speakers.values())) == len(set.union(*speakers.values()))
    return speakers


@pytest.mark.parametrize("case", [str.upper, str.lower])
@pytest.mark.parametrize("twins", [False, True])
def test_timit_in_either_case_with_or_without_twins(tmp_path, case, twins):
    for split, speakers in (("train", "abcd"), ("test", "yz")):
        for speaker in speakers:
            for sentence, seconds in (("sa1", 2.6), ("si2", 3), ("sx3", 2.5)):
                name = case(f"data/timit/{split}/dr1/m{speaker}0/{sentence}.wav")
                write(tmp_path, name, seconds, format="NIST")
                (tmp_path / name).with_suffix(".PHN").write_text("0 100 h#")
                if twins:
                    write(tmp_path, f"{name}.wav", seconds)
    assert speakers_by_split(tmp_path)["test"] == {"my0", "mz0"}
    loaded = load_speech(DistortionData(str(tmp_path)), ["train", "val", "test"], seed=0)
    assert [len(speech) for speech in loaded.values()] == [6, 2, 4]  # 2.5 s is not longer than 2.5


@pytest.mark.parametrize("subsets", [["dev-clean"], ["dev-clean", "test-clean"]])
def test_librispeech_is_split_by_reader_and_not_by_chapter(tmp_path, subsets):
    for number, subset in enumerate(subsets):
        for reader in range(10 * number, 10 * number + 10):
            for chapter in (7, 8):
                name = f"LibriSpeech/{subset}/{reader}/{chapter}/{reader}-{chapter}-0000.flac"
                write(tmp_path, name, 0.1)
    speakers = speakers_by_split(tmp_path)
    if len(subsets) == 1:
        assert [len(them) for them in speakers.values()] == [7, 1, 2]
    else:
        assert speakers["test"] == {str(reader) for reader in range(10, 20)}


def test_a_speaker_in_both_of_a_corpus_folders_is_only_tested(tmp_path):
    for name in ("train/ann", "train/bo/day 1", "train/bo/day 2", "train/cy", "Test/ann"):
        write(tmp_path, f"{name}/a.WAV", 0.1)
    (tmp_path / "train" / "cy" / "._a.wav").write_bytes(b"a Mac's metadata")
    speakers = speakers_by_split(tmp_path)
    assert speakers["test"] == {"ann"}
    assert speakers["train"] | speakers["val"] == {"bo", "cy"}
    assert len(find_utterances(tmp_path)) == 5


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("dev/wav", "test/wav"),
        ("wav/train", "wav/test"),
        ("vox1_dev_wav/wav", "vox1_test_wav/wav"),
        ("train/release 2", "test/release 3"),
    ],
)
def test_folders_above_the_speakers_are_not_speakers(tmp_path, train, test):
    for folder, speakers in ((train, "abc"), (test, "yz")):
        for speaker in speakers:
            write(tmp_path, f"{folder}/{speaker}/video 1/1.wav", 0.1)
    speakers = speakers_by_split(tmp_path)
    assert (speakers["train"] | speakers["val"], speakers["test"]) == ({*"abc"}, {*"yz"})


def test_a_flat_folder_works_and_says_what_it_cannot_know(tmp_path, capsys):
    for number in range(5):
        write(tmp_path, f"{number}.wav", 0.1)
    assert all(speakers_by_split(tmp_path).values())
    assert "5 files are in no speaker's folder" in capsys.readouterr().err


def test_too_little_speech_is_an_error(tmp_path):
    with pytest.raises(AudioanomError, match="no audio files"):
        DistortionDataModule(DistortionData(str(tmp_path)), seed=0)
    write(tmp_path, "ann/a.wav")
    write(tmp_path, "bo/a.wav")
    with pytest.raises(AudioanomError, match="three speakers"):
        DistortionDataModule(DistortionData(str(tmp_path)), seed=0)


def test_bad_files_are_reported_and_give_no_nan(speech, tmp_path, capsys):
    root = Path(shutil.copytree(speech, tmp_path / "speech"))
    folder = split_by_speaker(find_utterances(root))["test"][0].path.parent
    write(folder, "hush.wav", audio=np.zeros(48000))
    write(folder, "brief.wav", 0.3)
    write(folder, "mostly_hush.wav", audio=np.append(np.zeros(200_000), noise(0.5, 16000)))
    (folder / "broken.wav").write_text("not audio")
    data = DistortionData(str(root))
    kept = load_speech(data, ["test"], seed=0)["test"]
    lines = capsys.readouterr().err.splitlines()
    for reason, name in (("silent", "hush"), ("too short", "brief"), ("unreadable", "broken")):
        assert any(f"1 test files as {reason}" in line and f"/{name}.wav" in line for line in lines)
    assert "mostly_hush" in {one.utterance.path.stem for one in kept}
    clips = DistortedClips(kept, data, 0, "test")
    assert all(clips[number][0].std() > 1e-3 for number in range(len(clips)))


def test_the_test_set_is_a_seeded_draw(speech):
    def drawn(seed):
        return load_speech(DistortionData(str(speech), test_utterances=2), ["test"], seed)["test"]

    assert len(drawn(0)) == 2
    assert drawn(0) == drawn(0)
    assert any(drawn(seed) != drawn(0) for seed in range(1, 5))


def test_clips_differ_by_epoch_and_worker_but_repeat_under_one_seed(tmp_path):
    for speaker in range(14):
        write(tmp_path, f"{speaker}/same.wav")

    def two_epochs(seed, workers):
        data = DistortionData(str(tmp_path), batch_size=2, workers=workers, snr_db=[5, 30])
        loader, batches = DistortionDataModule(data, seed).train_dataloader(), []
        for epoch in range(2):
            loader.sampler.set_epoch(epoch)
            batches += loader
        return [torch.cat(column) for column in zip(*batches, strict=True)]

    clips, labels = two_epochs(seed=0, workers=2)
    assert clips.shape == (20, 32000)
    assert labels.bincount().tolist() == [4] * 5
    assert torch.equal(two_epochs(seed=0, workers=0)[0], clips)
    assert len(torch.cat([clips, two_epochs(seed=1, workers=0)[0]]).unique(dim=0)) == 40


def test_the_distortion_itself_is_fresh_and_takes_its_snr_from_the_range(tmp_path):
    tone = 0.1 * np.sin(np.arange(41600) * np.pi / 4)  # any crop has all its power in one bin
    for speaker in range(3):
        write(tmp_path, f"{speaker}/tone.wav", audio=tone)
    data = DistortionData(str(tmp_path), mixing="residual", snr_db=[5, 30], resampled_share=0)
    clips = DistortionDataModule(data, seed=0).clips["train"]
    spectra = np.fft.rfft([clips[5 * epoch + 4][0].numpy() for epoch in range(30)])
    added = np.delete(spectra, 4000, axis=1)
    snrs = 20 * np.log10(np.abs(spectra[:, 4000]) / np.linalg.norm(added, axis=1))
    assert 4.9 < snrs.min() < 10
    assert 25 < snrs.max() < 30.1
    assert np.abs(np.corrcoef(added.real) - np.eye(30)).max() < 0.1


def test_only_training_clips_are_resampled_and_the_rest_are_16_bit(speech):
    data = DistortionDataModule(DistortionData(str(speech), resampled_share=1), seed=0)
    for split, clips in data.clips.items():
        for number in (4, 9):  # white noise
            clip = clips[number][0]
            power = torch.fft.rfft(clip * torch.hann_window(32000)).abs().square()
            assert (power[-20:].mean() < 1e-4 * power[12000:14000].mean()) == (split == "train")
            assert torch.equal(clip * 32768, (clip * 32768).round()) == (split != "train")
