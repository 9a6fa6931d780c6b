"""Small made-up tables, and a way to run the table commands on them."""

import numpy as np

from streamdet.cli.main import main


def plane(rows=300, columns=6, seed=0):
    """Positive rows near a plane that is the same for every seed."""
    random = np.random.default_rng(seed)
    basis = np.random.default_rng(99).uniform(-5, 5, (2, columns))
    return (100 + random.normal(size=(rows, 2)) @ basis + random.normal(0, 0.1, (rows, columns))).round(2)


def save(path, rows, header=None, delimiter=","):
    lines = [delimiter.join(map(str, row)) for row in ([header] if header else []) + list(rows)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def run(capsys, *words, status=0):
    """Returns what the command printed, as `.out` and `.err`."""
    actual = main([str(word) for word in words])
    printed = capsys.readouterr()
    assert actual == status, printed.err
    return printed
