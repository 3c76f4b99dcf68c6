"""The classifiers. Each line is a `model.name` and its config class, which is imported on use."""

CLASSIFIERS = {
    "tcan": "audioanom.classifiers.tcn:TCANConfig",
    "tcn_parallel": "audioanom.classifiers.tcn:ParallelTCNConfig",
    "tcn": "audioanom.classifiers.tcn:TCNConfig",
    "cnn": "audioanom.classifiers.baselines:CNNConfig",
    "lstm_att": "audioanom.classifiers.baselines:LSTMConfig",
    "diagnoser": "audioanom.classifiers.distortions:DiagnoserConfig",
    "fault_finder": "audioanom.classifiers.faults:FaultFinderConfig",
}
