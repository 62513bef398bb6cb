"""150 sentences in two topics. None names its topic, and some are long enough for a careless layout to cut off."""

import itertools
import random
from typing import Any

TOPICS = ("cooking", "astronomy")
_WHO = "Mara|Tomas|Our host|The student|My aunt|A visitor|Ines|The teacher|Kofi|Her brother|Yuki|A neighbour|Ravi|Lena"
_DID = {
    "cooking": (
        "simmered the lentils with a bay leaf",
        "folded the egg whites into the batter",
        "kneaded the dough until it sprang back",
        "reduced the stock to a dark glaze",
        "toasted cumin seeds in a dry pan",
        "cut the biscuits into stars and crescent moons",
        "watched the sugar turn amber",
        "measured the core temperature of the roast",
        "skimmed the cloudy ring from the broth",
        "left the onions to soften in butter",
    ),
    "astronomy": (
        "tracked a comet across the northern sky",
        "counted the moons beside Jupiter",
        "aligned the telescope on the pole star",
        "photographed the rings of Saturn",
        "timed the transit of a distant planet",
        "found the Milky Way above the kitchen roof",
        "sketched the craters along the lunar shadow",
        "estimated how hot the red giant burns",
        "split the light of a nebula into its colours",
        "waited for the meteor shower to peak",
    ),
}
_WHEN = (
    "",
    " late on Friday",
    " before anyone else was awake",
    " and wrote down the result",
    ", just as the old book advised",
    " while the others argued about whose turn it was to carry the chairs back inside",
    ", although the first two attempts had gone so badly that everyone else had given up, packed their things and gone"
    " home, promising to try again when there was more time and rather less advice from the people next door",
)


def make(rng: random.Random) -> list[dict[str, Any]]:
    items = [
        {"text": f"{who} {did}{rng.choice(_WHEN)}.", "answer": topic}
        for topic in TOPICS
        for who, did in rng.sample(list(itertools.product(_WHO.split("|"), _DID[topic])), 75)
    ]
    rng.shuffle(items)
    return items
