"""What every LightningDataModule here shares."""

from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset, Sampler

from audioanom.config import Data


class DataModule(LightningDataModule):
    """Subclasses build their cache on construction, so that a fault in the data shows before a
    run starts. Any number of ranks or runs may do that at once.

    They train with a DistributedSampler even on one process: its order depends on seed and
    epoch alone, as resuming needs.
    """

    def __init__(self, data: Data, seed: int) -> None:
        super().__init__()
        self.data, self.seed = data, seed

    @property
    def ranks_and_rank(self) -> tuple[int, int]:
        return (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)

    def loader(self, dataset: Dataset, sampler: Sampler | None = None) -> DataLoader:
        return DataLoader(
            dataset,
            self.data.batch_size,
            sampler=sampler,
            num_workers=self.data.workers,
            persistent_workers=self.data.workers > 0,
        )
