"""Sharing a machine's GPUs between its jobs. A seat is a lock file, and a card has two."""

import time
from pathlib import Path

from filelock import FileLock, Timeout

from moonshape.base.logs import log

SEATS = 2  # jobs on one local GPU: one trains while the other starts


class Seats:
    """Spreads this machine's jobs over its GPUs, through lock files. Waits for a seat."""

    def __init__(self, cards: list[str], folder: Path) -> None:
        self.locks = [[FileLock(folder / f"{card}-{seat}") for seat in range(SEATS)] for card in cards]
        self.alone = False
        log.info("Waiting for a seat on one of %d GPUs.", len(cards))
        while (card := self._free_card()) is None:
            time.sleep(0.2)
        self.card = card

    def _free_card(self) -> int | None:
        for seat in range(SEATS):  # no card gets a second job while another has its first seat free
            for card, locks in enumerate(self.locks):
                try:
                    locks[seat].acquire(blocking=False)
                    return card
                except Timeout:
                    continue
        return None

    def take_all(self) -> None:
        """Release before acquiring, and acquire in a fixed order, so that two jobs cannot deadlock."""
        for lock in self.locks[self.card]:
            lock.release(force=True)
        for lock in self.locks[self.card]:
            lock.acquire()
        self.alone = True
