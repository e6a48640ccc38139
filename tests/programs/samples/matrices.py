"""Linear algebra with the numpy of a virtualenv, kept in a mapped file."""
import hashlib
import sys

import numpy
from steps import steps

assert numpy.__file__.startswith(sys.prefix + "/") and sys.prefix != sys.base_prefix
random = numpy.random.default_rng(1)
total = numpy.memmap("total", float, "w+", shape=(60, 60))
for step in steps():
    total += numpy.linalg.inv(random.random((60, 60)) + 60 * numpy.eye(60))
    spectrum = numpy.fft.fft2(total)
    numpy.save("spectrum", spectrum)
    print(step, hashlib.sha256(spectrum.tobytes()).hexdigest())
