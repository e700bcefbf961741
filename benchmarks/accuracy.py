"""The figures of docs/accuracy.md, through the command line: python -m benchmarks.accuracy [PART ...]"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import analyses, detector, etf, other_microscopes, phenotypes, real_well, twin, unusable
from benchmarks.harness import Cli, show
from benchmarks.imaging import KEPT_OUT, SEEN, UNCHANGED, Imaging, blur
from benchmarks.trials import HALVES, Trial, pausing, results, retimed, run_trials, stall_h, write_references
from devtempo_models.simulation.well import Planted, Well, write_acquifer

# By span in hours: how late each copy starts, and its factor.
PARTIAL = {
    16: [(2, 0.6), (4, 1.2)],
    12: [(2, 1.4), (6, 0.6), (10, 1.1)],
    8: [(0, 1.5), (4, 0.7), (8, 1.3), (12, 0.7), (14, 1.0)],
    6: [(1, 0.8), (5, 1.4), (9, 0.8), (14, 1.2)],
}


def retiming(cli, root):
    trials = [retimed("24 h", factor, interval_min=6) for factor in (1.0, 0.5, 0.75, 1.25, 1.5)]
    trials += [retimed(f"24 h, every {n} min", factor, interval_min=n) for n, factor in ((2, 1.3), (15, 0.7))]
    trials += [
        retimed(f"{span_h:2d} h, late start", factor, skip_h=skip_h, span_h=span_h, interval_min=10)
        for span_h, starts in PARTIAL.items()
        for skip_h, factor in starts
    ]
    tempos, frames = run_trials(cli, root / "retimed", trials)
    is_original = (tempos["label"] == "24 h") & (tempos["factor"] == 1)
    rows = tempos[~is_original]
    planted = rows["factor"] * rows["embryo"].map(tempos[is_original].set_index("embryo")["tempo"])
    rows = rows.assign(
        error=100 * (rows["tempo"] / planted - 1),
        abs_error=100 * (rows["tempo"] / planted - 1).abs(),
        half_width=100 * (rows["tempo_high"] / rows["tempo"] - 1),
        withheld=100.0 * rows["tempo"].isna(),
        covered=_covered(planted, rows["tempo_low"], rows["tempo_high"]),
        covers_factor=_covered(rows["factor"], rows["tempo_low"], rows["tempo_high"]),
    )
    columns = ["error", "abs_error", "half_width", "withheld", "covered", "covers_factor"]
    show(rows[rows["label"] == "24 h"].groupby("factor")[columns].mean())
    show(pd.concat([rows, rows.assign(label=f"all {len(rows)}")]).groupby("label")[columns].mean())
    late = frames[frames["label"].str.contains("late")]
    show(_stage_errors(pd.concat([frames, late.assign(label="all late starts")])))


def _covered(value, low, high):
    return (100.0 * value.between(low, high)).where(low.notna())


def _stage_errors(frames):
    error_h = (frames["stage_hpf"] - frames["true_hpf"]).abs()
    frames = frames.assign(
        mae_h=error_h,
        sd_h=frames["stage_sd_h"],
        covered=(100.0 * (error_h <= 1.96 * frames["stage_sd_h"])).where(error_h.notna()),
        unstaged=100.0 * error_h.isna(),
    )
    return frames.groupby("label")[["mae_h", "sd_h", "covered", "unstaged"]].mean()


def imaging_changes(cli, root):
    """Each copy against the unchanged copy of the same frames."""
    spans = [retimed("full", 1.1), *(retimed("8 h", 0.9, skip_h=skip_h, span_h=8) for skip_h in (0, 5, 10, 15))]

    def tempos_under(number, imaging):
        return run_trials(cli, root / f"imaging{number}", [replace(span, imaging=imaging) for span in spans])[0]

    unchanged, table = tempos_under(0, UNCHANGED), {}
    for number, (kind, imaging) in enumerate({**SEEN, **KEPT_OUT}.items(), start=1):
        changed = tempos_under(number, imaging)
        moved = (100 * (changed["tempo"] / unchanged["tempo"] - 1).abs()).groupby(changed["label"])
        withheld = (100.0 * changed["tempo"].isna()).groupby(changed["label"])
        row = pd.concat({"moved": moved.mean(), "worst": moved.max(), "withheld": withheld.mean()})
        table["kept out" if kind in KEPT_OUT else "seen", kind] = row
    show(pd.DataFrame(table).T)


def temperatures(cli, root):
    """The same embryos at each published rate, each rate under an imaging change of its own."""
    kinds = ["oblique light", "JPEG, quality 20", "gamma 1.7", "motion blur, 7 px", "half size", "drifting light"]
    kinds += ["local equalisation", "blur, 2 px"]
    for study, order in (("forward", kinds), ("backward", kinds[::-1])):
        for row, kind in zip(real_well.published_rates().itertuples(), order, strict=True):
            sheet = {"study": study, "temperature_c": row.temperature_c}
            trial = retimed(kind, row.rate, interval_min=15, imaging={**SEEN, **KEPT_OUT}[kind], sheet=sheet)
            run_trials(cli, root / f"{study}{row.Index}", [trial])
    columns = "study, model_version, ea_kj_mol, ea_low, ea_high, n_temperatures, n_withheld"
    show(cli.frame(f"SELECT {columns} FROM arrhenius_fits WHERE study LIKE '%ward'"))


def changes_of_pace(cli, root):
    clock_h, starts_h = np.arange(0, 24, 0.2), (2, 5, 8, 11, 14, 17)
    trials = [
        *map(pausing, starts_h),
        Trial("arrest at 10 h", real_well.frames_at(np.minimum(clock_h, 10))),
        Trial("1.2, then 0.6 from 10 h", real_well.frames_at(np.interp(clock_h, [0, 10, 24], [0, 12, 20.4]))),
    ]
    _, frames = run_trials(cli, root / "pace", trials)
    planted = {f"pause at {at_h} h": (at_h, at_h + 4) for at_h in starts_h} | {"arrest at 10 h": (10, clock_h[-1])}
    rows, speeds = [], []
    for (label, _), own in frames.groupby(["label", "embryo"]):
        time_h, stage_hpf = own["elapsed_h"].to_numpy(), own["stage_hpf"].to_numpy()
        if label in planted:
            start_h, end_h = np.abs(np.subtract(stall_h(time_h, stage_hpf), planted[label]))
            rows.append(
                {"label": label, "start_h": start_h, "end_h": end_h, "within_1_h": max(start_h, end_h) <= 1.001}
            )
        else:
            speeds.append([np.polyfit(time_h[part], stage_hpf[part], 1)[0] for part in (time_h < 10, time_h > 10)])
    rows = pd.DataFrame(rows)
    rows = pd.concat([rows, rows[rows["label"].str.contains("pause")].assign(label="all pauses")])
    show(rows.groupby("label").agg({"start_h": "median", "end_h": "median", "within_1_h": ["sum", "size"]}))
    show(pd.DataFrame(speeds, columns=["planted 1.2", "planted 0.6"]).agg(["mean", "min", "max"]))


def spoilt(frame, progress, rng):
    """A spell out of focus, and now and then a dark or burnt-out frame."""
    luck = rng.random()
    return blur(frame, 6) if 0.3 < progress < 0.4 else frame * (0.02 if luck < 0.05 else 2.5 if luck < 0.1 else 1)


def bad_frames(cli, root):
    trials = [retimed("clean"), retimed("spoilt", imaging=Imaging(spoilt))]
    tempos, frames = run_trials(cli, root / "spoilt", trials)
    tempos = tempos.pivot(index="embryo", columns="label", values="tempo")
    show((100 * (tempos["spoilt"] / tempos["clean"] - 1).abs()).agg(["mean", "max", "count"]))
    show(frames.groupby("label")["unstaged_reason"].value_counts())


def stills(cli, root):
    kinds = {"unchanged": UNCHANGED, "oblique light": SEEN["oblique light"], "JPEG": KEPT_OUT["JPEG, quality 20"]}
    ages = range(5, 240, 20)
    trials = [Trial(f"still, {k}", np.array([n]), imaging=how) for k, how in kinds.items() for n in ages]
    _, single = run_trials(cli, root / "stills", trials, format="stills")
    _, short = run_trials(cli, root / "short", [Trial("1 h series", np.arange(n, n + 11, 2)) for n in ages])
    show(_stage_errors(pd.concat([single, short])))


def several_runs(cli, root):
    """A reference of three runs that differ in start age, span, interval and imaging."""
    runs = {
        "early": ((1, 3), {"span_h": 14, "interval_min": 6}),
        "late": ((5, 7), {"skip_h": 9, "interval_min": 15, "imaging": SEEN["gamma 1.7"]}),
        "whole": ((2, 4), {"skip_h": 1, "interval_min": 10, "imaging": SEEN["oblique light"]}),
    }
    sheet = {"reference_set": "runs", "study": "references"}
    folders = [real_well.write_retimed(root / n, e, reference=True, **how, **sheet) for n, (e, how) in runs.items()]
    sample = real_well.write_retimed(root / "beside", (6, 10), 0.8, interval_min=12, **sheet)
    cli("run", *folders, sample)
    show(cli.frame("FROM model_runs WHERE experiment IN ('early', 'late', 'whole')"))
    show(results(cli, sample, "tempo_slopes")[["field", "tempo", "tempo_low", "tempo_high"]])


def simulated_coverage(cli, root):
    """Only a simulated embryo has a tempo that is known exactly."""
    rng, planted = np.random.default_rng(0), {}
    write_acquifer(root / "simulated-reference", Well([Planted()] * 6, span_h=24), temperature_c=28)
    for number in range(60):
        well, tempo = f"{'ABCDE'[number // 12]}{number % 12 + 1:02d}", rng.uniform(0.5, 1.3)
        how = {"span_h": rng.choice([8, 12, 18]), "start_age_hpf": rng.uniform(2, 6), "seed": number + 1}
        position, planted[well] = f"{well[0]}0{well[1:]}", tempo
        write_acquifer(root / "simulated", Well([Planted(tempo)] * 2, **how), temperature_c=28, position=position)
    sheet = ["--set", "reference_set=simulated", "--set", "study=simulated"]
    cli("run", root / "simulated-reference", *sheet, "--set", "reference=true", "--set", "start_age_hpf=2")
    cli("run", root / "simulated", *sheet)
    rows = results(cli, root / "simulated", "tempo_slopes")
    tempo = rows["field"].str[:3].map(planted)
    errors = {"abs_error": 100 * (rows["tempo"] / tempo - 1).abs(), "withheld": 100.0 * rows["tempo"].isna()}
    show(pd.DataFrame({**errors, "covered": _covered(tempo, rows["tempo_low"], rows["tempo_high"])}).mean())


PARTS = [
    retiming,
    imaging_changes,
    temperatures,
    changes_of_pace,
    bad_frames,
    stills,
    several_runs,
    simulated_coverage,
    unusable.unusable_recordings,
    other_microscopes.other_microscopes,
    analyses.abnormal_embryos,
    analyses.ordering,
    analyses.epochs,
    phenotypes.false_alarms,
    phenotypes.planted_phenotypes,
    detector.fly_detector,
    twin.methods,
    etf.etf_on_the_well,
    etf.etf_on_drawn_embryos,
    etf.etf_at_a_new_site,
]


def main(root, names):
    cli = Cli(root / "home")
    cli("run", *write_references(root))
    print(f"References of {' and '.join(map(str, HALVES.values()))}. Errors and shares are in %, unless in hours.")
    for part in PARTS:
        if part.__name__ in names or not names:
            print(f"== {part.__name__}", flush=True)
            part(cli, root)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:])
