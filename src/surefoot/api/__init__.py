"""What the commands do, as functions: a module for each. `surefoot/__init__.py` exports them.

A function's keywords are its command's flags, and it gives a frozen result with the fields of the command's JSON.
"""
