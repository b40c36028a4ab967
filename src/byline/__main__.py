import gc
import sys


def main() -> None:
    # Start-up makes many objects and little garbage, and so does a stream.
    gc.set_threshold(20_000)
    try:
        from byline.interfaces.cli import entry  # It takes long enough for a Ctrl-C to land in it.

        entry.main()
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # Or Python would search every module for garbage on its way out.


if __name__ == "__main__":
    main()
