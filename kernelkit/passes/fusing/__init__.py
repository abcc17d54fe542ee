"""The parts of `fuse`.

`survey` and `effects` answer questions, `inlining` and `joining` are the two rewrites, `tidying`
keeps in variables what no longer needs memory, `temporaries` frees it, and `traffic` and `account`
tell what was saved.
"""
