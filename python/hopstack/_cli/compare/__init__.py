"""`hopstack compare`: whether a playbook has the same results with hopstack, and how much sooner.

`command` starts three runs (`run`). Each is a process of its own (`child`), which picks its side (`sides`), sends
each result back (`recorder`), and is kept from asking again (`answers`) and from storing facts (`facts`).
`src/compare/` finds the differences and puts them in words.
"""
