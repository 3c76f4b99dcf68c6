"""The layouts of corpora, one to a file. The first in a table that finds anything is used."""

from audioanom.data.corpora import (
    dcase2017,
    dcase_machines,
    folders,
    mimii,
    speech_folders,
    timit,
    toyadmos,
)

# Each maps a SceneQuery to the scenes by name, or to None if the files are not in its layout.
SCENE_LAYOUTS = (
    dcase2017.find_scenes,
    dcase_machines.find_scenes,
    mimii.find_scenes,
    toyadmos.find_scenes,
    folders.find_scenes,  # any folder, so it comes last
)
# Each maps audio files to utterances, or to none if they are not in its layout.
SPEECH_LAYOUTS = (
    timit.utterances_in,
    speech_folders.utterances_in,  # any folder, so it comes last
)
