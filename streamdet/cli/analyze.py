"""`streamdet analyze`: PCA, kernel PCA or k-means on any table."""

import argparse
import json
import math
from pathlib import Path
from typing import TYPE_CHECKING

from streamdet.analysis.settings import Settings, Threshold
from streamdet.cli.table_options import add_table_options, check_outputs, whole_number
from streamdet.cli.terminal import progress
from streamdet.errors import UserError

if TYPE_CHECKING:
    from streamdet.analysis.roles import Column
    from streamdet.analysis.table import Table

_MOST_ROWS_OVER_THRESHOLD = 1000
_LARGEST_K = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--train", metavar="TABLE", help="rows to learn from (default: the table's own)")
    add("--method", choices=("pca", "kpca", "kmeans"), default=Settings.method, help="default: %(default)s")
    add(
        "--scale",
        choices=("auto", "z", "none"),
        default=Settings.scale,
        help="auto: z-scores that allow for heavy tails (the default); z: plain z-scores; none: values as they stand",
    )
    add("--rank", type=whole_number(1), metavar="N", help="pca, kpca: components to keep (default: up to the knee)")
    add("--kernel", choices=("rbf", "poly"), help="kpca: default rbf")
    add("--k", type=_ks, default=(), metavar="K,...", help="kmeans: the numbers of clusters to try (default: 1 to 120)")
    add("--choose-k", choices=("distance", "entropy"), help="kmeans: by mean distance (the default) or label entropy")
    add(
        "--top",
        type=whole_number(0),
        metavar="N",
        help=f"how many of the strangest rows to list (default: {Settings.top})",
    )
    add("--threshold", type=_threshold, metavar="X", help="list rows above a score, or a training percentile: 99.9%%")
    add("--json", action="store_true", help="print the result as JSON")
    add("--scores", type=Path, metavar="F.csv", help="write every row's score")
    add("--factors", type=Path, metavar="F.csv", help="write every row's latent factors, or its cluster")
    add("--report", type=Path, metavar="F.html", help="write a page that opens offline")
    add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    import msgspec

    from streamdet.analysis.analyze import analyze
    from streamdet.cli import analysis_output

    settings = _settings(args)
    check_outputs([args.scores, args.factors, args.report], [args.table, args.train])
    with progress() as show:
        show("Reading", None)
        table, training, columns = _read(args)
        show("Fitting and scoring", None)
        outcome = analyze(table, training, columns, settings)
    if args.scores:
        analysis_output.write_scores(outcome, args.scores)
    if args.factors:
        analysis_output.write_factors(outcome, args.factors)
    if args.report:
        from streamdet.page.report import write_analysis_report

        write_analysis_report(outcome.analysis, args.report)
    if args.json:
        print(json.dumps(msgspec.to_builtins(outcome.analysis)))
    else:
        analysis_output.print_analysis(outcome.analysis)


def _read(args: argparse.Namespace) -> "tuple[Table, Table | None, list[Column]]":
    from streamdet.analysis.opening import open_sheet
    from streamdet.analysis.roles import Choices, assign_roles
    from streamdet.analysis.table import read_table

    sheet = open_sheet(args.table, args.header, args.decimal_mark)
    training = open_sheet(args.train, args.header, args.decimal_mark) if args.train not in (None, args.table) else None
    columns = assign_roles(sheet, training, Choices(args.id, args.label, args.categorical, args.ignore))
    return read_table(sheet, columns), read_table(training, columns, training=True) if training else None, columns


def _settings(args: argparse.Namespace) -> Settings:
    suits = {"rank": ("pca", "kpca"), "kernel": ("kpca",), "k": ("kmeans",), "choose_k": ("kmeans",)}
    for option, methods in suits.items():
        if getattr(args, option) and args.method not in methods:
            raise UserError(f"--{option.replace('_', '-')} needs --method {' or '.join(methods)}")
    usual_top = _MOST_ROWS_OVER_THRESHOLD if args.threshold else Settings.top
    return Settings(
        method=args.method,
        scale=args.scale,
        rank=args.rank,
        kernel=args.kernel or Settings.kernel,
        ks=args.k,
        choose_by_entropy=args.choose_k == "entropy",
        top=usual_top if args.top is None else args.top,
        threshold=args.threshold,
        seed=args.seed,
    )


def _ks(text: str) -> tuple[int, ...]:
    ks = tuple(map(whole_number(1), text.split(",")))
    if max(ks) > _LARGEST_K:
        raise argparse.ArgumentTypeError(f"k can be at most {_LARGEST_K}")
    return ks


def _threshold(text: str) -> Threshold:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < (100 if text.endswith("%") else math.inf):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a score nor a percentile such as 99.9%")
    return Threshold(value, text.endswith("%"))
