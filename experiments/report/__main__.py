"""Draws the figures of the runners' results, and writes one HTML page with published and measured values.

python3 experiments/report RESULTS_FOLDER... --out FOLDER
"""

import argparse
import base64
import sys
from html import escape
from pathlib import Path

from figures import DRAWINGS
from results import Key, Results, distinct, load, select

TITLES = {
    "learnware": "Learnware: Tan, Tan, Jiang and Zhou, IJCAI 2023",
    "diffs": "DiffS: Xu, Wang and Wang, ICML 2022",
}
# These hold coordinates and labels, which only their figures make sense of.
DRAWN_ONLY = ("toy_points", "map")
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 75em; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; margin-bottom: 1.5em }
th, td { padding: .25em .7em; text-align: right; vertical-align: top; white-space: nowrap }
tr { border-bottom: 1px solid #ddd }
th:first-child { text-align: left } small { color: #777 } .published { color: #a04a00 }
img { max-width: 100% } figure { margin: 1em 0 } details { overflow-x: auto } summary { font-weight: 600 }
"""


def cell(results: Results, key: Key) -> str:
    text = f"{results.measured[key]:.4g}" if key in results.measured else "&ndash;"
    if spread := results.measured.get(key._replace(metric=key.metric + "_sd")):
        text += f" <small>&plusmn;{spread:.2g}</small>"
    if key in results.published:
        text += f'<br><span class="published">{results.published[key]:.4g}</span>'
    return f"<td>{text}</td>"


def grid(results: Results, table: str, metric: str) -> str:
    values = select(results.measured, table=table, metric=metric)
    methods = distinct(values, "method")
    lines = ["<tr><th></th>" + "".join(f"<th>{escape(method)}</th>" for method in methods)]
    for scenario, setting in dict.fromkeys((key.scenario, key.setting) for key in values):
        cells = (cell(results, Key(table, scenario, setting, method, metric)) for method in methods)
        lines.append(f"<tr><th>{escape(scenario)}, {escape(setting)}</th>" + "".join(cells))
    state = "" if table == "figures" or metric == "user_spread" else " open"
    return f"<details{state}><summary>{escape(metric)}</summary><table>" + "\n".join(lines) + "</table></details>"


def section(results: Results, out: Path) -> list[str]:
    run = results.run
    facts = {"commit": run["commit"], **run["hardware"], **run["settings"]}
    parts = [f"<h2>{escape(TITLES.get(results.name, results.name))}</h2>"]
    parts.append(f"<p><small>{escape('; '.join(f'{key}: {value}' for key, value in facts.items()))}</small></p>")
    for table in distinct(results.measured, "table"):
        parts.append(f"<h3>{escape(table)} <small>repeats: {int(run['tables'][table]['repeats'])}</small></h3>")
        for drawing in DRAWINGS:
            if (drawing.paper, drawing.table) != (results.name, table):
                continue
            path = out / f"{results.name}-{drawing.name}.png"
            drawing.draw(results).savefig(path, dpi=110)
            source = "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()
            caption = escape(drawing.caption)
            parts.append(f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>')
        metrics = [] if table in DRAWN_ONLY else distinct(select(results.measured, table=table), "metric")
        parts += [grid(results, table, metric) for metric in metrics if not metric.endswith("_sd")]
    return parts


def main() -> None:
    parser = argparse.ArgumentParser("report", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="RESULTS_FOLDER", help="a runner's --out")
    parser.add_argument("--out", type=Path, required=True, help="the folder for report.html and the figures")
    arguments = parser.parse_args()
    try:
        all_results = [load(folder) for folder in arguments.folders]
        arguments.out.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        sys.exit(f"report: {error}")
    page = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>hetra: results</title><style>{STYLE}</style>',
        "<h1>hetra: results</h1><p>A cell is the mean over repeats <small>&plusmn; their deviation</small>, above the"
        ' <span class="published">published value</span> if there is one.</p>',
        *(part for results in all_results for part in section(results, arguments.out)),
    ]
    (arguments.out / "report.html").write_text("\n".join(page) + "\n", encoding="utf-8")
    print(f"Wrote {arguments.out / 'report.html'}")


if __name__ == "__main__":
    main()
