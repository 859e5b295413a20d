"""The private names of ansible-core, and the differences between its versions, behind typed functions."""

# First, so that an ansible-core that is too old is refused before anything is found to be missing from it.
from . import version as version
