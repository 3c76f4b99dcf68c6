"""The faults of real recordings. `chain.py` adds them to clean speech; this file imports none."""

CLEAN = "clean"
FAULTS = (
    *("noise", "hum", "clipping", "packet_loss", "clicks"),
    *("band_limited", "quantization", "codec", "reverb"),
)
LABELS = (CLEAN, *FAULTS)
WIDE_BAND_HZ = 6000  # speech that stops below it is band-limited
