"""An invented carrier's tracking service, which times out on half of its calls."""

import random

CITIES = ["Bristol", "Cardiff", "Derby", "Exeter", "Glasgow", "Leeds", "Norwich"]


def scans_of(parcel):
    if random.random() < 0.5:
        raise TimeoutError
    number = int(parcel.upper().removeprefix("P-"))
    events = ["posted", *["sorted"] * (1 + number % 3), "arrived"]
    return [{"event": event, "city": CITIES[(number + 2 * hop) % 7]} for hop, event in enumerate(events)]
