"""TAU Urban Acoustic Scenes 2020 Mobile, development set (Heittola, Mesaros and Virtanen)."""

from pyrfn.corpora.base import GB, SetSize, Size
from pyrfn.corpora.tau import NOTICE, Tau

MD5 = {
    "audio.1": "b1e85b8a908d3d6a6ab73268f385d5c8",
    "audio.2": "4310a13cc2943d6ce3f70eba7ba4c784",
    "audio.3": "ed38956c4246abb56190c1e9b602b7b8",
    "audio.4": "97ab8560056b6816808dedc044dcc023",
    "audio.5": "b50f5e0bfed33cd8e52cb3e7f815c6cb",
    "audio.6": "fbf856a3a86fff7520549c899dc94372",
    "audio.7": "0dbffe7b6e45564da649378723284062",
    "audio.8": "bb6f77832bf0bd9f786f965beb251b2e",
    "audio.9": "a65596a5372eab10c78e08a0de797c9e",
    "audio.10": "2ad595819ffa1d56d2de4c7ed43205a6",
    "audio.11": "0ad29f7040a4e6a22cfd639b3a6738e5",
    "audio.12": "e5f4400c6b9697295fab4cf507155a2f",
    "audio.13": "8855ab9f9896422746ab4c5d89d8da2f",
    "audio.14": "092ad744452cd3e7de78f988a3d13020",
    "audio.15": "4b5eb85f6592aebf846088d9df76b420",
    "audio.16": "2e0a89723e58a3836be019e6996ae460",
    "doc": "175f40dc3fec144347abad4d2962b7ae",
    "meta": "6eae9db553ce48e4ea246e34e50a3cf5",
}


class Tau2020(Tau):
    aliases = ("dcase2021",)
    year, url, md5 = 2020, "https://zenodo.org/record/3819968/files", MD5
    official_sizes = ((13_962, 2_968), (13_965, 2_970))  # in the two releases of the lists
    notice = NOTICE.format(year)
    size = Size(
        30 * GB, 30 * GB, {"train": SetSize(13_962, 139_620), "test": SetSize(2_968, 29_680)}
    )
