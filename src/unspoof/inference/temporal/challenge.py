"""Asking for head movements, one at a time. It sees no pixels."""

import secrets
from typing import Literal

import msgspec

from unspoof.inference.temporal.head_moves import MOVES, Move, Shape, move_made

Prompt = Literal["look_ahead"] | Move

chance = secrets.SystemRandom()

_HOLD_SECONDS = 0.15, 0.45
_NUDGE_SECONDS, _MAX_SECONDS = 3.0, 8.0


def draw_moves(count: int) -> list[Move]:
    """Any sequence with a sideways turn, which a bent photo is furthest from making."""
    while True:
        moves = chance.choices(MOVES, k=count)
        if not count or {"turn_left", "turn_right"} & set(moves):
            return moves


class Challenge(msgspec.Struct):
    """What counts as a move never depends on the prompt, so a recording fits one sequence only."""

    moves: list[Move]
    rest: Shape  # The head as it looks ahead.
    made: int = 0
    asked: bool = True
    returning: bool = False  # From the last move, which may still show.
    waited: float = 0.0
    hold: float = 0.0  # How much longer to look ahead before the next prompt.
    last: Move | None = None  # What the last frame showed.
    failure: str | None = None

    @property
    def passed(self) -> bool:
        return self.made == len(self.moves)

    @property
    def prompt(self) -> Prompt:
        return self.moves[self.made] if self.asked and not self.passed else "look_ahead"

    @property
    def progress(self) -> float:
        """The steady look at the start counts as a step, as does each return to the middle."""
        return (2 * self.made + self.asked) / (2 * len(self.moves))

    @property
    def is_slow(self) -> bool:
        return self.waited > _NUDGE_SECONDS

    def is_decisive(self, shape: Shape) -> bool:
        """Whether this frame would count as a move, right or wrong."""
        move = move_made(shape, self.rest)
        lingering = self.returning and move == self.moves[self.made - 1]
        return move is not None and move == self.last and not lingering

    def is_due(self, shape: Shape, seconds: float) -> bool:
        """Whether this frame would bring the next prompt."""
        holding = not self.asked and not self.returning and shape.is_near(self.rest)
        return holding and self.hold <= seconds

    def observe(self, shape: Shape, seconds: float) -> None:
        """Take in a frame that came `seconds` after the last."""
        move = move_made(shape, self.rest)
        self.waited += seconds
        if self.is_decisive(shape):
            if move != self.prompt:
                self.failure = "wrong_move"
                return
            self.made, self.asked, self.returning, self.waited = self.made + 1, False, True, 0
            self.hold = chance.uniform(*_HOLD_SECONDS)
        elif self.is_due(shape, seconds):
            self.asked, self.waited = True, 0
        elif shape.is_near(self.rest):
            self.hold -= seconds * (not self.returning)
            self.returning = False
        self.last = move
        if self.waited > _MAX_SECONDS:
            self.failure = "too_slow"
