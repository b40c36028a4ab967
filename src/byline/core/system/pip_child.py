"""pip, as a child that never outlives its parent. Otherwise it would go on filling the disk."""

import os
import runpy

from byline.core.system.children import when_orphaned

if __name__ == "__main__":
    when_orphaned(lambda: os._exit(1))
    runpy.run_module("pip", run_name="__main__", alter_sys=True)
