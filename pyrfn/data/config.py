"""Settings of the front end and of augmentation."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from pyrfn.settings import Settings

CUTS = ("speech_only", "around_word")  # the settings that change a clip before the front end


class FeatureConfig(Settings):
    # fbank is Kaldi's log-Mel and slaney is librosa's. The waveform has one bin, and a frame for
    # each sample.
    kind: Literal["logmel", "mel", "mfcc", "fbank", "slaney", "waveform"] = "logmel"
    sample_rate: int = Field(16000, ge=1000, le=1_000_000)
    window_ms: float = Field(130, gt=0)
    hop_ms: float = Field(30, ge=1)
    window: Literal["hann", "hamming", "povey"] = "hann"
    centre: bool = True
    fft_size: int = Field(4096, ge=16, le=65536)
    num_bins: int = Field(256, ge=1, le=1024)
    low_hz: float = Field(0, ge=0)
    high_hz: float | None = None
    power: float = Field(2, ge=1, le=2)
    log_offset: float = Field(1e-6, ge=1e-30)
    pad_to_seconds: float = Field(0, ge=0, le=60)
    speech_only: bool = False  # pauses are cut out before all else
    around_word: bool = False  # a clip is cut or padded to pad_to_seconds, its word in the middle

    @model_validator(mode="before")
    @classmethod
    def _waveform_has_no_spectrum(cls, values: Any) -> Any:
        if not (isinstance(values, dict) and values.get("kind") == "waveform"):
            return values
        unread = cls.model_fields.keys() - {"kind", "sample_rate", "pad_to_seconds", *CUTS}
        return {key: value for key, value in values.items() if key not in unread} | {"num_bins": 1}

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.around_word and not self.samples(self.pad_to_seconds):
            raise ValueError("around_word needs pad_to_seconds, for the length of a clip")
        if self.kind == "waveform":
            return self
        if not 2 <= self.window_samples <= self.fft_size:
            raise ValueError(f"a window of {self.window_samples} samples must fit in fft_size")
        if self.kind == "fbank" and (self.num_bins < 4 or self.fft_size % 2):
            raise ValueError("fbank needs at least four bins, and an even fft_size")
        if not self.low_hz < self.top_hz <= self.sample_rate / 2:
            raise ValueError("high_hz must lie above low_hz and at most at half the sample rate")
        return self

    @property
    def top_hz(self) -> float:
        return self.sample_rate / 2 if self.high_hz is None else self.high_hz

    @property
    def window_samples(self) -> int:
        return 1 if self.kind == "waveform" else self.samples(self.window_ms / 1000)

    @property
    def hop_samples(self) -> int:
        return 1 if self.kind == "waveform" else self.samples(self.hop_ms / 1000)

    @property
    def values_per_second(self) -> float:
        return self.num_bins * self.sample_rate / self.hop_samples

    @property
    def margin_samples(self) -> int:
        """The zeros on each side of a waveform that centre the first window on its start."""
        return self.window_samples // 2 if self.centre else 0

    def samples(self, seconds: float) -> int:
        return round(seconds * self.sample_rate)

    def samples_for(self, frames: int) -> int:
        """A length that gives so many frames: a round one, if there is one."""
        least = self.window_samples - 2 * self.margin_samples + (frames - 1) * self.hop_samples
        rounded = self.samples(math.ceil(10 * least / self.sample_rate) / 10)
        return max(rounded if self.frames(rounded) == frames else least, 1)

    def frames(self, samples: int) -> int:
        """How many frames the front end makes of so many samples."""
        padded = max(samples, self.samples(self.pad_to_seconds)) + 2 * self.margin_samples
        return 1 + max(padded - self.window_samples, 0) // self.hop_samples


class SpecAugmentConfig(Settings):
    masks: int = Field(0, ge=0, le=100)
    frequency_width: int = Field(40, ge=0)
    time_width: int = Field(80, ge=0)
    fill: Literal["zero", "silence"] = "zero"


class NoiseConfig(Settings):
    probability: float = Field(0, ge=0, le=1)
    max_gain: float = Field(0.1, gt=0)
    snr_db: list[float] | None = Field(None, min_length=2, max_length=2)
    snr_db_by_name: dict[str, list[float]] = Field(default_factory=dict)  # by a word in its name
    data: str = "noise"

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.snr_db_by_name and not self.snr_db:
            raise ValueError("snr_db_by_name needs snr_db, for the other sounds")
        for span in filter(None, [self.snr_db, *self.snr_db_by_name.values()]):
            if len(span) != 2 or not -100 <= span[0] <= span[1] <= 100:
                raise ValueError("snr_db must be [lowest, highest], within ±100")
        return self


class ReverbConfig(Settings):
    probability: float = Field(0, ge=0, le=1)
    data: str = "reverb"


class NegativesConfig(Settings):
    probability: float = Field(0, ge=0, le=0.9)
    cut_share: float = Field(0.35, ge=0, le=1)
    context: float = Field(0.5, ge=0, le=1)
    neighbours: float = Field(0, ge=0, le=1)  # the chance of part of another word beside a word
    hard_share: float = Field(0, ge=0, le=1)  # of the stretches, from those that fool the network
    data: str = "negatives"
    noise: float = Field(0, ge=0, le=0.9)  # the chance of made-up noise or silence, with no data

    @property
    def held_out(self) -> str:
        """The data directory that the detector's thresholds are chosen on."""
        return f"{self.data}_held_out"

    @property
    def adds_class(self) -> bool:
        return bool(self.probability or self.noise)


class AugmentConfig(Settings):
    crop_seconds: float | None = Field(None, gt=0)
    shift_seconds: float = Field(0, ge=0, le=60)
    shift_fill: Literal["wrap", "zeros"] = "wrap"
    speed_change: float = Field(0, ge=0, le=0.5)
    speeds: list[Annotated[float, Field(ge=0.5, le=2)]] = Field([], max_length=10)
    telephone: float = Field(0, ge=0, le=1)  # the share of examples in the telephone's band
    noise_or_reverb: float | None = Field(None, gt=0, le=1)
    noise: NoiseConfig = NoiseConfig()
    reverb: ReverbConfig = ReverbConfig()
    negatives: NegativesConfig = NegativesConfig()
    specaugment: SpecAugmentConfig = SpecAugmentConfig()

    @field_validator("speeds")
    @classmethod
    def _has_the_original(cls, speeds: list[float]) -> list[float]:
        if speeds and (1 not in speeds or len(set(speeds)) < len(speeds)):
            raise ValueError("must be different speeds with 1 among them, such as [0.9, 1, 1.1]")
        return speeds

    def data_dirs(self) -> list[str]:
        """Those of the sounds that are mixed in."""
        sounds = (self.noise, self.reverb, self.negatives)
        return [sound.data for sound in sounds if sound.probability]

    def changes_examples(self) -> bool:
        return bool(self.changes_audio() or self.shift_seconds or self.specaugment.masks)

    def changes_audio(self) -> bool:
        speeds = self.speed_change or self.speeds
        return bool(self.data_dirs() or speeds or self.telephone or self.negatives.noise)
