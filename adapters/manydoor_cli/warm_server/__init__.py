"""The warm process, in which shell commands run one at a time so that imports and plugin state last.

`warm.client` sends it a command's words, environment, folder and descriptors, which it takes on for the
length of that command.
"""
