"""Five line drawings for each of 50 characters. A worse drawing has a shakier line and lacks more parts.

None has a background, and each character has dark and pale ones, so some vanish on white and some on black.
"""

import itertools
import math
import random
from typing import Any

Line = list[tuple[float, float]]
_DARK, _PALE = ("#16161d", "#14213d"), ("#ffffff", "#fdf8e7")
_GRADES = ((0.0, 0), (0.9, 1), (1.8, 2), (3.0, 3), (4.6, 4))  # the shake, and how many parts are left out


def _oval(x: float, y: float, wide: float, high: float, corners: int = 10) -> Line:
    turns = [2 * math.pi * n / corners for n in range(corners + 1)]
    return [(x + wide * math.cos(turn), y + high * math.sin(turn)) for turn in turns]


def _line(*numbers: float) -> Line:
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _pair(line: Line) -> list[Line]:
    return [line, [(100 - x, y) for x, y in line]]


_ANIMALS = {  # the ears, and the snout
    "cat": (_pair(_line(29, 44, 25, 26, 39, 34)), [*_pair(_line(40, 58, 20, 55)), *_pair(_line(40, 61, 21, 64))]),
    "bear": (_pair(_oval(28, 36, 6, 6)), [_oval(50, 58, 4, 3)]),
    "rabbit": (_pair(_oval(29, 22, 5, 17)), [_line(47, 66, 47, 71, 53, 71, 53, 66)]),
    "mouse": (_pair(_oval(21, 36, 11, 11)), [_oval(50, 58, 2, 2, 6), *_pair(_line(43, 58, 31, 60))]),
    "pig": (_pair(_line(29, 43, 20, 33, 36, 35)), [_oval(50, 57, 8, 4), *_pair(_line(47, 56, 47, 58))]),
    "dog": (_pair(_oval(23, 53, 5, 14)), [_line(46, 56, 54, 56, 50, 61, 46, 56)]),
    "owl": (_pair(_line(30, 42, 27, 30, 36, 36)), [*_pair(_oval(41, 49, 7, 7)), _line(47, 56, 50, 62, 53, 56)]),
    "fox": (_pair(_line(28, 47, 20, 20, 40, 34)), [_line(28, 52, 50, 61, 72, 52)]),
    "bull": (_pair(_line(30, 42, 17, 36, 15, 22, 23, 33, 34, 37)), [_oval(50, 58, 11, 4)]),
    "elephant": (_pair(_oval(17, 52, 11, 17)), [_line(47, 54, 47, 76, 58, 80, 53, 73, 53, 54)]),
}
_HATS = {
    "wizard": [_line(35, 33, 52, 4, 65, 33, 35, 33)],
    "king": [_line(37, 33, 35, 16, 43, 24, 50, 13, 57, 24, 65, 16, 63, 33, 37, 33)],
    "chef": [_line(40, 33, 40, 21, 60, 21, 60, 33), _oval(50, 15, 15, 7)],
    "magician": [_line(33, 32, 67, 32), _line(40, 32, 40, 10, 60, 10, 60, 32), _line(40, 26, 60, 26)],
    "graduate": [_line(32, 22, 50, 15, 68, 22, 50, 29, 32, 22), _line(68, 22, 68, 32)],
}


def make(rng: random.Random) -> list[dict[str, Any]]:
    characters = list(itertools.product(_ANIMALS, _HATS))
    rng.shuffle(characters)
    return [_item(animal, role, rng) for animal, role in characters]


def _item(animal: str, role: str, rng: random.Random) -> dict[str, Any]:
    best_first = rng.sample("abcde", 5)
    inks = rng.sample([*_DARK, *_PALE, _DARK[0]], 5)
    svgs = {
        name: _svg(animal, role, *grade, ink, rng) for name, grade, ink in zip(best_first, _GRADES, inks, strict=True)
    }
    drawings = [{"id": name, "svg": svgs[name]} for name in sorted(svgs)]
    return {"character": f"The {animal} {role}", "drawings": drawings, "answer": best_first}


def _svg(animal: str, role: str, shake: float, lacking: int, ink: str, rng: random.Random) -> str:
    ears, snout = _ANIMALS[animal]
    body, mouth = [_line(37, 70, 28, 94, 72, 94, 63, 70)], [_line(43, 64, 47, 66, 53, 66, 57, 64)]
    extras = [_pair(_line(33, 80, 19, 74)), mouth, body, snout][lacking:]
    lines = [_oval(50, 53, 23, 20, 18), *_pair(_oval(41, 49, 2, 2, 5)), *ears, *_HATS[role], *itertools.chain(*extras)]
    path = "".join(
        "M" + " ".join(f"{x + rng.uniform(-shake, shake):.1f} {y + rng.uniform(-shake, shake):.1f}" for x, y in line)
        for line in lines
    ).replace(".0", "")
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100">'
        f'<path d="{path}" fill="none" stroke="{ink}" stroke-width="2" stroke-linejoin="round"/></svg>'
    )
