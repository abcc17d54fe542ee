"""Grade a learner's answer to an exercise.

exercise     `Exercise`: what is asked, and how it is judged
catalogue    finds the course's own, which are in kernelkit/exercises/
judge        `grade`: checks the answer's form, and chooses how to run it
form         what can be said of an answer before it runs
cases        the awkward inputs, and what is expected of each
launching    runs a hand-written answer, and sees that its kernels do the work
compiling    runs loops or a pass
watchdog     ends the learner's own Python if it goes on for ever
budgets      counts the work, and finds the line that spends it
trials       judges each run, and sums them up in the `Grade` of `verdict`
values       answers that are not code
hints        `hint` and `solution`
"""
