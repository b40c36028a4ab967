"""The process that judges a lane by its token counts, so that no proxy holds numpy for good.

Its input is the pickled arguments of `judge_lane`, and its output is the pickled verdict with the
seconds of CPU that it took. It is given no keys.
"""

import pickle
import sys
import time

from byline.llm.fingerprints.lane_verdict import judge_lane


def main() -> None:
    verdict = judge_lane(*pickle.load(sys.stdin.buffer))
    pickle.dump((verdict, time.process_time()), sys.stdout.buffer)


if __name__ == "__main__":
    main()
