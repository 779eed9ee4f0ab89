"""The vector operations of linear solves, with no temporary array. They only propose.

BLAS would make the results depend on the number of threads.
"""

from certmdp.kernels.arrays import Floats
from certmdp.kernels.compiler import in_any_order, inlined, proposing_kernel


@proposing_kernel
def advance(x: Floats, residual: Floats, length: float, image: Floats) -> None:
    """Move x along the residual, whose image is given."""
    _add(x, length, residual)
    _add(residual, -length, image)


@proposing_kernel
def steady_length(residual: Floats, image: Floats) -> float:
    """Return the step along the residual that leaves least of it if that is little, or else 1."""
    overlap, square = _dot(residual, image), _dot(image, image)
    return overlap / square if overlap**2 > 0.99 * square * _dot(residual, residual) else 1.0


@proposing_kernel
def descend(
    steps: Floats,
    images: Floats,
    squares: Floats,
    newest: int,
    known: int,
    x: Floats,
    residual: Floats,
) -> None:
    """Make the newest image orthogonal to the `known` ones, and take the best step along it."""
    step, image = steps[newest], images[newest]
    for earlier in range(known):
        if earlier != newest:
            overlap = _dot(images[earlier], image) / squares[earlier]
            _add(step, -overlap, steps[earlier])
            _add(image, -overlap, images[earlier])
    squares[newest] = _dot(image, image) + 1e-300
    length = _dot(image, residual) / squares[newest]
    _add(x, length, step)
    _add(residual, -length, image)


@inlined
def _dot(x: Floats, y: Floats) -> float:
    total = 0.0
    for index in range(len(x)):
        total = in_any_order(total, x[index] * y[index])
    return total


@inlined
def _add(x: Floats, factor: float, y: Floats) -> None:
    for index in range(len(x)):
        x[index] += factor * y[index]
