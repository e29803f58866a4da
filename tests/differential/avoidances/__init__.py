"""Every difference that the comparison keeps clear of. `compare.py --without NAME` turns one off.

A veto is given a proposed operation and the state, and returns true to have another one drawn. A mask edits each
broker's observation before the comparison.

The generator never proposes these deliberate differences: republishing an x-death header, x-consistent-hash,
x-dead-letter-strategy, and names left to the server. wire.py keeps clear of the one for py-amqp.
"""
from . import deliberate, quorum, races
from .rules import MASKS, VETOES

__all__ = ["MASKS", "VETOES", "deliberate", "quorum", "races"]
