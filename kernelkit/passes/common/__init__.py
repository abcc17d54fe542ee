"""What many passes need.

trees       small questions about statements, and small changes to them
nests       the maps that can share one grid
launches    the maps over a kernel's blocks and threads
cells       a variable that travels in an array
sizes       guesses at the work of a loop or a launch, from this call's sizes
proofs      what is known at each statement
assuming    proofs with the help of this call's sizes, which the host function then checks
extremes    the smallest and largest values of an index
wording     words that the reasons share
"""
