"""A report's figures in words, for the terminal and the page alike. No I/O."""

from byline.evals.experiments.figures import Arm, ExperimentReport, Figure, problem_in_words
from byline.evals.experiments.sequences import Interval


def name(arm: Arm) -> str:
    return f"{arm.arm} (shadow)" if arm.shadow else arm.arm


def conclusion_in_parts(report: ExperimentReport) -> tuple[str, list[str]]:
    """Its main words, and the problems that it ends with."""
    problems = [problem_in_words(it) for it in report.arms if it.problem]
    return report.conclusion.replace(" ".join(problems), "").strip(), problems


def arms_for(metric: str, arms: list[Arm]) -> list[Arm]:
    """Preferences are shown only if there are some, and the control has none against itself."""
    if metric != "preference":
        return arms
    return arms[1:] if any(it.metrics[metric].conversations for it in arms) else []


def finding(arm: Arm, metric: str) -> str:
    """More data would not help an arm that fails, or that is not the model that it names."""
    found = arm.metrics[metric].finding
    if found == "not enough data" and arm.problem == "failing":
        return "fails"
    if found and arm.problem == "mismatch" and metric in ("feedback", "preference"):
        return "mismatch"
    return found or ""


def amount(metric: str, value: float, signed: bool = False) -> str:
    if metric == "latency":
        size = f"{abs(value) / 1000:.1f} s" if abs(value) >= 1000 else f"{abs(value):.0f} ms"
    elif metric == "cost":
        size = f"${abs(value):,.{4 if 0 < abs(value) < 1 else 2}f}"
    else:
        size = f"{abs(value):.2f}" if metric == "feedback" else f"{abs(value):.1%}"
    if value < 0:
        return f"-{size}"
    return f"+{size}" if signed else size


def mean(metric: str, figure: Figure) -> str:
    return "-" if figure.mean is None else amount(metric, figure.mean)


def span(metric: str, interval: Interval | None, signed: bool = False) -> str:
    return " to ".join(amount(metric, end, signed) for end in interval) if interval else "-"
