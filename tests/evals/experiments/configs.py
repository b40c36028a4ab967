"""Settings for experiments on the lanes of the `gateway` fixture."""

A, B, C = (f"{lane}/qwen3:8b" for lane in "abc")
ROUTE = f'[routes.smart]\nmodels = ["{C}"]\n'


def trial(arms, more=""):
    weights = ", ".join(f'"{name}" = {weight}' for name, weight in arms.items())
    return f'{ROUTE}[experiments.trial]\nroute = "smart"\narms = {{ {weights} }}\n{more}\n'


def shadowed(real, shadow, more=""):
    return (
        f'[routes.smart]\nmodels = ["{real}"]\n'
        f'[experiments.trial]\nroute = "smart"\nshadows = ["{shadow}"]\n{more}\n'
    )
