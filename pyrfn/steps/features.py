"""`steps/make_features.sh`: the archives that a configuration needs of one data directory."""

from pyrfn.config import RunConfig
from pyrfn.data.cepstra import CepstraConfig
from pyrfn.data.config import FeatureConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.store import Store
from pyrfn.settings import Settings
from pyrfn.tasks.rnorm.config import RowConfig


class Archives(Settings):
    features: FeatureConfig | CepstraConfig  # as the methods left them
    waveforms: bool = False  # training reads the audio too

    @classmethod
    def of(cls, config: RunConfig | RowConfig, *, training: bool) -> "Archives":
        if isinstance(config, RowConfig):
            return cls(features=config.features)
        from pyrfn.model.model import front_end_of, methods_of  # these import torch
        from pyrfn.training.preprocess import trains_on_waveforms

        methods = methods_of(config)
        waveforms = training and trains_on_waveforms(config, methods.values())
        return cls(features=front_end_of(config, methods), waveforms=waveforms)

    def stores(self, data: DataDir) -> list[Store]:
        """The features first."""
        kinds = [False, True] if self.waveforms else [False]
        return [Store(data, self.features, kind) for kind in kinds]
