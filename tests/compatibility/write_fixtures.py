"""Write the fixtures of the installed release: `python write_fixtures.py NEW_HOME`.

Run it once for each release, with that release's interpreter and pinned libraries. MLflow and Dagster store the paths
of the home and of the interpreter, so use the container's: /data/home and /opt/devtempo. All data is simulated.
"""

import hashlib
import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import time
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import dagster as dg
import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from devtempo_models.formats.writing import write_points
from devtempo_models.simulation.epiboly import Epiboly
from devtempo_models.simulation.well import Planted, Well, write_acquifer

HOME = Path(sys.argv[1])
COMMAND = [Path(sys.executable).with_name("devtempo"), "--home", HOME]
OUTPUT_DIRECTORY = Path(__file__).parent / version("devtempo")
# A larger weight tensor is replaced by its first PERIOD values, repeated. A prime keeps its rows distinct.
MAX_TENSOR_SIZE, PERIOD = 4096, 251
ETF_SETTINGS = "pairs=64 size_px=32 clip_len=2 cnn_base=8 model_dim=16 model_depth=1 reimaged_share=0 ema_decay=0.5"
TRAINING_SETTINGS = {
    "twin": "epochs=1 size_px=64 views=64 triplets=64 members=1",
    "etf": f"epochs=10 {ETF_SETTINGS}",
    "foldingnet": "epochs=1 clouds=32 points=64 fold_width=8 views=200 regression_epochs=40",
}


def build_set_options(settings):
    return [f"--set={setting}" for setting in settings.split()]


def run_command(*arguments):
    subprocess.run([*COMMAND, *arguments], check=True)


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def write_wells(directory, wells, temperature_c, sheet):
    """Write each well's embryos under ACQUIFER names, as 8-bit JPEG."""
    for position, embryos in wells.items():
        seed = sum(f"{directory.name}{position}".encode())
        well = Well(embryos, seed, span_h=12, interval_min=60, radius_px=48)
        write_acquifer(directory, well, temperature_c=temperature_c, position=position)
    for path in directory.glob("*.tif"):
        image = (cv2.imread(str(path), cv2.IMREAD_UNCHANGED) >> 4).astype(np.uint8)
        cv2.imwrite(str(path.with_suffix(".jpg")), image, [cv2.IMWRITE_JPEG_QUALITY, 75])
        path.unlink()
    (directory / "experiment.yaml").write_text(f"start_age_hpf: 2\n{sheet}")


def write_experiments():
    raw = HOME / "raw"
    embryos = [Planted(), Planted(), Planted(), Planted(death_elapsed_h=9)]
    write_wells(raw / "reference", {"A001": embryos}, 28.5, "reference: true\nstudy: reference")
    wells = {"A001": [Planted(), Planted(1.03), Planted(0.98)], "A002": [Planted(0.8), Planted(0.77)]}
    write_wells(raw / "plate", wells, 28.5, "study: trial")
    plate_map = "well,condition,control,compound,dose\nA1,solvent,yes,,\nA2,drug,,X,3 uM\n"
    (raw / "plate" / "plate_map.csv").write_text(plate_map)
    write_wells(raw / "removed", {"A001": [Planted()]}, 28.5, "study: trial")
    for seed in range(3):
        clouds = [cloud[::100] for cloud in Epiboly(seed).recording(interval_min=24)]
        write_points(raw / "nuclei" / f"fish{seed}.parquet", clouds)
    sheet = "modality: points\nreference: true\nstudy: nuclei\nframe_interval_min: 24\nstart_age_hpf: 4.7"
    (raw / "nuclei" / "experiment.yaml").write_text(sheet)
    run_command("run", *sorted(raw.iterdir()))
    run_command("run", raw / "plate", "--set=clutch=c1")
    run_command("exclude", "plate_A01-PO01_e03", "--reason=bubble")
    run_command("exclude", "plate", "--well=A2", "--from=3.5", "--to=4.5", "--reason=lamp")
    run_command("exclude", "removed_A01-PO01_e01", "--reason=out of focus")
    run_command("remove", "removed")


def train_detector():
    sql = "FROM segments JOIN raw_images USING (experiment, field, frame) WHERE experiment = 'reference'"
    rows = json.loads(subprocess.check_output([*COMMAND, "sql", sql, "--format=json"]))
    with TemporaryDirectory() as boxes_directory:
        for index, file in enumerate(sorted({row["file"] for row in rows})):
            corners = ([row[key] for key in ("x0", "y0", "x1", "y1")] for row in rows if row["file"] == file)
            boxes = [dict(zip(("tlx", "tly", "brx", "bry"), box, strict=True)) for box in corners]
            content = json.dumps({"source_name": file, "detection_list": boxes})
            Path(boxes_directory, f"{index}.json").write_text(content)
        options = ["--boxes", boxes_directory, "--images", HOME / "raw" / "reference"]
        run_command("train", "--method=detector", "--name=round", *options, *build_set_options("epochs=1 tiles=8"))


def shrink_latest_network():
    """Make the large tensors periodic, so that they compress. Their names, shapes and types stay as written."""
    with closing(sqlite3.connect(HOME / "mlflow" / "mlflow.db")) as database, database:
        tags = [tag for (tag,) in database.execute("SELECT value FROM model_version_tags WHERE key = 'devtempo.row'")]
        tag = max(tags, key=lambda tag: json.loads(tag)["version"])
        model_directory = HOME / json.loads(tag)["path"]
        for path in model_directory.glob("*.safetensors"):
            with safe_open(path, "np") as file:
                metadata, tensors = file.metadata(), {name: file.get_tensor(name) for name in file.offset_keys()}
            for name, tensor in tensors.items():
                if name.endswith("weight") and tensor.size > MAX_TENSOR_SIZE:
                    tensors[name] = np.resize(tensor.ravel()[:PERIOD], tensor.shape)
            save_file(tensors, path, metadata)
        checksum = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(model_directory.iterdir())))).hexdigest()
        updated_tag = json.dumps(json.loads(tag) | {"checksum": checksum})
        database.execute("UPDATE model_version_tags SET value = ? WHERE value = ?", (updated_tag, tag))


def train_models():
    train_detector()
    shrink_latest_network()
    # `etf` is small enough as trained. It comes last, so that `models` is listed after the checksums have changed.
    for method in ("twin", "foldingnet", "etf"):
        run_command("train", f"--method={method}", *build_set_options(TRAINING_SETTINGS[method]))
        if method != "etf":
            shrink_latest_network()
    with subprocess.Popen([*COMMAND, "train", "--method=etf", *build_set_options(f"epochs=12 {ETF_SETTINGS}")]) as job:
        wait_until(lambda: [path for path in HOME.glob("training/*/*.pt") if path.stem != "unfinished"])
        job.kill()


def run_sensor():
    """Let the daemon ingest one run, and hold back another whose copy is incomplete."""
    share = HOME / "share"
    write_wells(share / "cold", {"A001": [Planted(0.7)]}, 24, "")
    shutil.copytree(share / "cold", share / "incomplete", ignore=shutil.ignore_patterns("*LO00[2-9]*", "*LO01*"))
    (share / "incomplete" / "frame.part").write_text("in progress")
    settings = "watch:\n  - folder: share\n    name: default\n    settle_min: {}\n    sheet:\n      genotype: wt\n"
    (HOME / "settings.yaml").write_text(settings.format(0.5))
    with subprocess.Popen([*COMMAND, "up", "--only=daemon"]) as daemon:
        wait_until(lambda: len(list(HOME.glob("watch/*.handled.json"))) == 2)
        # Long enough for the job to end, and shorter than the six settling times after which the copy would go on.
        (HOME / "settings.yaml").write_text(settings.format(10_000))
        time.sleep(30)
        daemon.terminate()


def prune_run_history():
    """Keep the sensor's runs and the latest one. The others' previews would be a quarter of the archive."""
    with dg.DagsterInstance.from_config(str(HOME / "dagster")) as instance:
        run_ids = [run.run_id for run in instance.get_runs()[1:] if run.job_name != "ingest"]
        for run_id in run_ids:
            instance.delete_run(run_id)
    for path in HOME.glob("dagster/**/*.db"):
        if path.stem in run_ids:
            path.unlink()
        else:
            with closing(sqlite3.connect(path)) as database:
                database.execute("VACUUM")
            # The address of a code server's socket, which no longer exists.
            path.write_bytes(path.read_bytes().replace(b'"/tmp/', b'"/run/'))


def write_archive(path):
    def remove_owner(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(path, "w:xz", preset=9) as archive:
        for member in sorted(HOME.iterdir()):
            if member.name not in ("locks", "logs"):
                archive.add(member, member.name, filter=remove_owner)


def write_snapshot(subject, standard_input=None):
    command = [sys.executable, Path(__file__).with_name("observe.py"), subject, HOME]
    (OUTPUT_DIRECTORY / f"{subject}.json").write_bytes(
        snapshot := subprocess.check_output(command, input=standard_input)
    )
    return snapshot


if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    write_experiments()
    train_models()
    run_sensor()
    run_command("report", "--study=cold", "--out", HOME / "shared-report")
    run_command("clean")
    run_command("run")
    prune_run_history()
    write_archive(OUTPUT_DIRECTORY / "home.tar.xz")
    write_snapshot("rows", write_snapshot("names"))
    write_snapshot("staging")
