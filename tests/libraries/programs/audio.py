"""torchaudio's transforms."""
# convert: --with torchaudio

import torch
import torchaudio.transforms as T
from common import show

time = torch.arange(4000) / 16000
sound = torch.stack([torch.sin(2000 * time * (1 + 9 * time)), torch.cos(900 * time) * time]) + (time * 7919 % 1) * 0.1
spectrum = T.Spectrogram(256, power=None)(sound)
mel = T.MelSpectrogram(n_fft=256, n_mels=16)(sound)
for name, result in {
    "spectrogram": T.Spectrogram(256)(sound)[:, 10],
    "inverse": T.InverseSpectrogram(256)(spectrum, 4000)[:, 100:120],
    "mel": mel[:, 3],
    "decibels": T.AmplitudeToDB(top_db=80)(mel)[:, 3],
    "mfcc": T.MFCC(n_mfcc=8, melkwargs={"n_fft": 256, "n_mels": 16})(sound)[:, 2],
    "deltas": T.ComputeDeltas()(mel)[:, 3],
    "resampled": T.Resample(16000, 11025)(sound)[:, 100:120],
    "mu-law": T.MuLawEncoding()(sound)[:, 100:120],
    "faded": T.Fade(200, 200)(T.Vol(0.5)(sound))[:, 100:120],
    "stretched": T.TimeStretch(n_freq=129)(spectrum, 1.3).abs()[:, 10],
    "centroid": T.SpectralCentroid(16000, 256)(sound),
}.items():
    show(name, result)
show("masked", list(T.TimeMasking(5)(T.FrequencyMasking(4)(mel)).shape))
