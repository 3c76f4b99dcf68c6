# Nearest neighbours among a pretrained encoder's outputs. It needs audioanom[embedding].
# Other keys take the model's defaults; the comments show some to change.
data:
  root: null # required
  scene: null
model:
  name: embedding
  encoder: openai/whisper-tiny # a name on the Hugging Face hub, or a folder
  # layers: 4
  # memory_size: 16384
