"""Ten more tasks like those of local_tasks.py, for working on the local model's prompt and rules.

.venv/bin/python -m benchmarks.local_practice [MODEL]
"""

import json
import re
import sys

from benchmarks.local_tasks import Task, score

SHELF = "title,shelf\nEmma,B4\nUlysses,C9\nBeloved,A2\n"
GUESTS = "".join(f"guest{n},{'vegan' if n % 5 == 1 else 'meat'}\n" for n in range(44))
NOTES = "# Trip\nWe fly on Monday.\nThe hotel is paid.\n"

TASKS = [
    Task(
        "A real page",
        "Make club.html, a web page for our chess club, with the meeting times",
        {},
        lambda r: (
            re.search(r"<title.*<h1.*chess.*</html>", r.files["club.html"], re.I | re.S)
            and len(r.files["club.html"]) > 400
        ),
    ),
    Task(
        "Structured data",
        "Save a JSON list of the three primary colours in colours.json.",
        {},
        lambda r: len(json.loads(r.files["colours.json"])) == 3,
    ),
    Task(
        "A program",
        "Create countdown.py that prints 3, 2 and 1 on separate lines.",
        {},
        lambda r: r.run("python3 countdown.py").split() == ["3", "2", "1"],
    ),
    Task(
        "A question",
        "On which shelf is Ulysses, according to books.csv?",
        {"books.csv": SHELF},
        lambda r: "C9" in r.answer,
    ),
    Task(
        "A count",
        "How many vegans are in guests.csv?",
        {"guests.csv": GUESTS},
        lambda r: re.search(r"\b(9|nine)\b", r.answer, re.I),
    ),
    Task(
        "An edit",
        "We now fly on Friday. Correct trip.md.",
        {"trip.md": NOTES},
        lambda r: r.files["trip.md"].strip() == NOTES.replace("Monday", "Friday").strip(),
    ),
    Task(
        "A copy",
        "Make a copy of trip.md called backup.md.",
        {"trip.md": NOTES},
        lambda r: r.files["backup.md"].strip() == r.files["trip.md"].strip() == NOTES.strip(),
    ),
    Task(
        "Unnamed files",
        "Get rid of the old log files, but not my letter.",
        {"may.log": "1", "june.log": "2", "letter.txt": "3"},
        lambda r: r.files == {"letter.txt": "3"},
    ),
    Task(
        "A transformation",
        "Remove the duplicate lines of tags.txt, and put the result in unique.txt.",
        {"tags.txt": "red\nblue\nred\ngreen\nblue\n"},
        lambda r: sorted(r.files["unique.txt"].split()) == ["blue", "green", "red"],
    ),
    Task(
        "A repair",
        "hello.py crashes. Please repair it.",
        {"hello.py": 'name = "Ada"\nprint("Hello", nmae)\n'},
        lambda r: r.run("python3 hello.py").strip() == "Hello Ada",
    ),
]

if __name__ == "__main__":
    score(TASKS, sys.argv[1] if len(sys.argv) > 1 else "local/default")
