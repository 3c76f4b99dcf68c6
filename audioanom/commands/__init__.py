"""The commands. Each is the module of its name, with `add_arguments(parser)` and `run(args)`.

A module makes its slow imports inside `run`, so that help and mistakes come quickly.
"""

COMMANDS = {
    "fit": "train and test a detector or a classifier",
    "detect": "find timed events in files and folders",
    "listen": "announce events in a stream, a recorder's folder, a pipe or a microphone",
    "scan": "rank the most unusual moments, with no model and no normal set",
    "accept": "write a model that takes some more sounds as normal",
    "classify": "say what is wrong with recordings of speech",
    "evaluate": "test a trained model on labelled data",
    "sweep": "run a grid of fits, and write their table and figures",
    "download": "fetch, verify and unpack a public data set",
    "export": "write a model as ONNX",
    "ui": "browse runs in MLflow's UI",
}
