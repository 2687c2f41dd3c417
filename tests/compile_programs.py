"""Fill the cache of compiled Stan programs, longest first."""

from bayeval.engines.stan.compile_cache import executable
from bayeval.engines.stan.programs import EXTENDED, PROGRAMS, program_source
from bayeval.support.workers import map_in_threads

names = [
    *(path.stem for path in PROGRAMS.glob("*.stan")),
    "glm" + EXTENDED,
    "hierarchical" + EXTENDED,
    "latent" + EXTENDED,
]
names.sort(key=lambda name: -len(program_source(name)))
list(map_in_threads(executable, names))
