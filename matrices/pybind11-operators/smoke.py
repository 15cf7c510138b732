"""Adds two vectors on the GPU. These are small integers, so the sums are exact."""

from vectors import Vector

total = Vector(1, 2) + Vector(30, 40)

assert (total.x, total.y) == (31, 42), f"the sum is ({total.x}, {total.y}), not (31, 42)"
print("vectors: the sum is right")
