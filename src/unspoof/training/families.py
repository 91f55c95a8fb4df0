"""The kinds of attack that get a head each."""

from unspoof.inference.results import AttackType

# Each family, and the attack type that its head reports.
FAMILIES: dict[str, AttackType] = {
    "screen": "screen",
    "print": "print",
    "close_screen": "screen",
    "close_print": "print",
    "mask": "mask",
    "artwork": "artwork",
    "filter": "artwork",
    "tight": "screen",  # A real screen or print, cut so close that no edge shows.
}
_WORDS = {
    "mask": ("mask", "3d", "silicon", "latex", "mannequin"),
    "artwork": ("artwork", "paint", "cartoon", "sketch", "drawing"),
    "print": ("print", "paper", "poster", "a4", "warped", "cut"),
}


def family_of(species: str) -> str:
    """By the words in a species. Any other attack is learned with the screens."""
    found = (family for family, words in _WORDS.items() if any(w in species for w in words))
    return next(found, "screen")
