"""From a log to its root cause (`reader`), and from a run to the conditions under which it fails (`findings`).

`scanner` picks out `lines`, `rules` make `clues` of them, `failures` tells which ended the step, and `reader` weighs
those against the host's faults. `signatures` and `hints` describe the result.
"""
