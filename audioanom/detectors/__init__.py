"""The detectors. Each line is a `model.name` and its config class, which is imported on use."""

DETECTORS = {
    "monitor": "audioanom.detectors.monitor:MonitorConfig",
    "dcase_ae": "audioanom.detectors.dcase_ae:DenseAutoencoderConfig",
    "embedding": "audioanom.detectors.embedding:EmbeddingConfig",
    "wavenet": "audioanom.detectors.waveform:WaveNetConfig",
    "cae": "audioanom.detectors.waveform:CAEConfig",
}
