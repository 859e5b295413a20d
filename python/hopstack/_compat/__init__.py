"""The private names of ansible-core, and the differences between its versions, behind typed functions."""
