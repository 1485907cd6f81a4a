"""TAU Urban Acoustic Scenes 2022 Mobile, development set (Heittola, Mesaros and Virtanen)."""

from pyrfn.corpora.base import GB, SetSize, Size
from pyrfn.corpora.tau import NOTICE, Tau

MD5 = {
    "audio.1": "8be14bdbd844481dce059ab31fbd2239",
    "audio.2": "e821abda49b069248bb75eab39df7575",
    "audio.3": "9c7897f78bb42ca0008936daddf3f8f3",
    "audio.4": "53ec3e37c0fc0be75f53c5abbc5300b8",
    "audio.5": "528422c33c5d10263203d2c61cb1f3be",
    "audio.6": "4759a9465c903e13e57d5e82e791fc28",
    "audio.7": "6d545fc83a55a17856a9ccc1ac9aff6b",
    "audio.8": "3a2916a9b5d3f43cc7a22a62b180b0d9",
    "audio.9": "071f664c86639ad730f7be4e3c39d886",
    "audio.10": "e0839d019e9b77ecbcbb0eff85965530",
    "audio.11": "fc60f1c83726be3963ae14fbcb95eeb4",
    "audio.12": "02246547f86c0a814dc63ec65d7033bb",
    "audio.13": "88ae9ef884665140d1572d8061725e00",
    "audio.14": "c3f400d74ae90e5190dc518cde43de47",
    "audio.15": "85594c6fe4f91c10aa2a410f748103b8",
    "audio.16": "6e2df8438c69f6789414aeba8cbad9d8",
    "doc": "9c4f610bdb5d3e3e72a17d393a26452a",
    "meta": "419b6ff6570f1030730352dc80cd8d15",
}


class Tau2022(Tau):
    in_pieces = True
    year, url, md5 = 2022, "https://zenodo.org/record/6337421/files", MD5
    official_sizes = ((139_620, 29_680),)
    notice = NOTICE.format(year)
    size = Size(
        30 * GB, 30 * GB, {"train": SetSize(139_620, 139_620), "test": SetSize(29_680, 29_680)}
    )
