"""The web page. See docs/web.md.

Pages are rendered here, and a little script keeps them live. The script changes sessions through
the same API that any program uses.
"""
