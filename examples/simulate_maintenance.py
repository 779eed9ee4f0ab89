"""Write the simulated maintenance data in this folder: `python examples/simulate_maintenance.py`.

Pumps are inspected weekly. The simulated crew mostly runs a pump until it is in a poor state.
The workbook needs XlsxWriter, which comes with the extra `dev`.
"""

import csv
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import xlsxwriter

STATES = ["good", "worn", "poor", "failed"]
# For each pair: the week's profit, and the chances of being good, worn, poor or failed next week.
MODEL = {
    ("good", "run"): (100, [0.80, 0.17, 0.02, 0.01]),
    ("worn", "run"): (80, [0.00, 0.60, 0.30, 0.10]),
    ("worn", "service"): (30, [0.85, 0.15, 0.00, 0.00]),
    ("poor", "run"): (50, [0.00, 0.00, 0.60, 0.40]),
    ("poor", "service"): (0, [0.40, 0.45, 0.15, 0.00]),
    ("failed", "replace"): (-150, [1.00, 0.00, 0.00, 0.00]),
}
CHANCE_OF_SERVICE = {"worn": 0.3, "poor": 0.6}
PUMPS, WEEKS = 60, 208
FIRST_MONDAY, PUMPS_IN_THE_WORKBOOK = datetime(2021, 1, 4), 40


def history(pump, rng):
    state = "good"
    for week in range(1, WEEKS + 1):
        action = "service" if rng.random() < CHANCE_OF_SERVICE.get(state, 0) else "run"
        action = "replace" if state == "failed" else action
        yield pump, week, state, action
        state = STATES[rng.choice(len(STATES), p=MODEL[state, action][1])]
    yield pump, WEEKS + 1, state, ""


def write(name, header, rows):
    with Path(__file__).with_name(name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(), *rows])


def write_workbook(log, profits):
    """Keep the same records as a planner would: under a title, by date, with headers of her own."""
    records = [
        (FIRST_MONDAY + timedelta(weeks=week - 1), f"P-{pump:02}", state, action)
        for pump, week, state, action in log
        if pump <= PUMPS_IN_THE_WORKBOOK
    ]
    header = ["Inspected", "Pump", "Condition", "Work done"]
    sheets = {
        "Inspections": [["Weekly pump inspections (simulated)"], [], header, *sorted(records)],
        "Pairs": [["State", "Action", "Reward"], *profits],
    }
    path = Path(__file__).with_name("maintenance.xlsx")
    with xlsxwriter.Workbook(path, {"default_date_format": "d mmm yyyy"}) as book:
        book.set_properties({"created": FIRST_MONDAY})  # so that the file does not change
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.set_column("A:D", 14)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    log = [row for pump in range(1, PUMPS + 1) for row in history(pump, rng)]
    write("maintenance_log.csv", "pump week state action", log)
    profits = [(*pair, profit) for pair, (profit, _) in MODEL.items()]
    write("maintenance_pairs.csv", "state action reward", profits)
    write_workbook(log, profits)
    outcomes = [
        (*pair, successor, chance, profit)
        for pair, (profit, chances) in MODEL.items()
        for successor, chance in zip(STATES, chances, strict=True)
        if chance
    ]
    write("maintenance_model.csv", "state action next_state probability reward", outcomes)
