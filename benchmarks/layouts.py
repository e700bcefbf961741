"""Write one recording in each layout that devtempo reads, as its instrument or tool would. The tests use this too.

Each writer takes a folder, 8-bit frames by well, and the minutes between frames. It returns the sheet that it needs.
"""

import json
import uuid
from datetime import datetime, timedelta

import cv2
import numpy as np
import tifffile
import zarr

TICKS_2026 = 639_028_224_000_000_000


def deep(frames, bits=16):
    return np.asarray(frames).astype(np.uint16) << (bits - 8)


def colour(frames):
    return np.stack([frames] * 3, axis=-1)


def glow(frame):
    """A fluorescence channel: the embryos, faintly bright on black."""
    return cv2.GaussianBlur(np.clip(np.median(frame) - frame, 0, None).astype(np.float32), (0, 0), 3).astype(
        frame.dtype
    )


def planes(frame):
    """Three slices by two channels. Brightfield is the second channel, and sharp in the first slice."""
    slices = [frame, *(cv2.GaussianBlur(frame, (0, 0), blur_px) for blur_px in (1.5, 3))]
    return np.array([[glow(frame), image] for image in slices])


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".tif":
        tifffile.imwrite(path, image)
    else:
        cv2.imwrite(str(path), image, [cv2.IMWRITE_JPEG_QUALITY, 95] if path.suffix == ".jpg" else [])


def _acquifer(folder, wells, interval_min, template):
    for well, frames in wells.items():
        for index, frame in enumerate(frames):
            tokens = (
                f"{well[0]}0{well[1:]}--PO01--LO{index + 1:03d}--CO6--SL001--PX32500--PW0080--IN0020--TM280"
                f"--X014580--Y011262--Z209501--T{10**9 + round(index * interval_min * 60_000)}"
            )
            save(folder / template.format(tokens), deep(frame))
    return {}


def acquifer(folder, wells, interval_min):
    return _acquifer(folder, wells, interval_min, "-{}--WE00001.tif")


def acquifer_im03(folder, wells, interval_min):
    return _acquifer(folder, wells, interval_min, "WE00001---{}.tif")


def _keyence_plane(path, image, elapsed_min):
    save(path, image)
    ticks, width = TICKS_2026 + round(elapsed_min * 6e8), image.shape[1]
    with path.open("a") as file:
        file.write(
            f'<Data><Image><ShootingDateTime Type="System.Int64">{ticks}</ShootingDateTime>'
            f'<Width Type="System.Int32">{width}</Width></Image>'
            f'<Width Type="System.Int64">{3250 * width}</Width></Data>'
        )


def keyence(folder, wells, interval_min):
    for number, (well, frames) in enumerate(wells.items(), start=12):
        for index, frame in enumerate(frames):
            images = planes(frame)
            for z, channel in np.ndindex(3, 2):
                name = f"XY{number}/Image_T{index + 1:04d}_XY{number}_Z{z + 1:03d}_CH{3 * channel + 1}.tif"
                _keyence_plane(folder / name, images[z, channel], index * interval_min)
        (folder / f"XY{number}" / f"_{well}").touch()
    return {}


def keyence_nested(folder, wells, interval_min):
    for number, (well, frames) in enumerate(wells.items(), start=1):
        for index, frame in enumerate(frames):
            place = [f"W{number:03d}", "P00001", f"T{index + 1:04d}"]
            name = f"{'/'.join(place)}/wt_{'_'.join(place)}_Z001_CH1.tif"
            _keyence_plane(folder / name, colour(frame), index * interval_min)
        (folder / f"W{number:03d}" / f"_{well}").touch()
    return {}


def _write_pages(path, frames, description=None, notes=None):
    with tifffile.TiffWriter(path, ome=False) as tiff:
        for index, frame in enumerate(frames):
            tags = [(51123, "s", 0, json.dumps(notes[index]), False)] if notes else []
            text = description.encode() if description and not index else None
            tiff.write(frame, description=text, metadata=None, extratags=tags)


def _pieces(wells, name):
    """Each well in two files, as after 4 GB: (well, file name, first time point, frames)."""
    for well, frames in wells.items():
        half = len(frames) // 2
        yield well, name.format(well, ""), 0, deep(frames[:half], 12)
        yield well, name.format(well, "_1"), half, deep(frames[half:], 12)


def _urn(name):
    return uuid.uuid5(uuid.NAMESPACE_OID, name).urn


def _ome_xml(wells, pieces, interval_min, own):
    images = []
    for number, (well, frames) in enumerate(wells.items()):
        n_frames, height, width = np.shape(frames)
        links = "".join(
            f'<TiffData FirstT="{first}" IFD="0" PlaneCount="{len(part)}"><UUID FileName="{name}">{_urn(name)}</UUID>'
            "</TiffData>"
            for piece_well, name, first, part in pieces
            if piece_well == well
        )
        times = "".join(
            f'<Plane TheT="{t}" TheC="0" TheZ="0" DeltaT="{t * interval_min}" DeltaTUnit="min"/>'
            for t in range(n_frames if interval_min else 0)
        )
        images.append(
            f'<Image ID="Image:{number}" Name="{well}"><Pixels ID="Pixels:{number}" DimensionOrder="XYCZT" '
            f'Type="uint16" SizeX="{width}" SizeY="{height}" SizeC="1" SizeZ="1" SizeT="{n_frames}">'
            f'<Channel ID="Channel:{number}:0" SamplesPerPixel="1"/>{links}{times}</Pixels></Image>'
        )
    return _ome("".join(images), own)


def _ome(body, own):
    schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<?xml version="1.0" encoding="UTF-8"?><OME xmlns="{schema}" UUID="{_urn(own)}">{body}</OME>'


def ome_linked(folder, wells, interval_min):
    pieces = list(_pieces(wells, "run_{}{}.ome.tif"))
    for _, name, _, frames in pieces:
        _write_pages(folder / name, frames, _ome_xml(wells, pieces, interval_min, name))
    return {}


def ome_companion(folder, wells, interval_min):
    pieces, companion = list(_pieces(wells, "run_{}{}.ome.tif")), "run.companion.ome"
    (folder / companion).write_text(_ome_xml(wells, pieces, interval_min, companion))
    for _, name, _, frames in pieces:
        _write_pages(
            folder / name, frames, _ome(f'<BinaryOnly MetadataFile="{companion}" UUID="{_urn(companion)}"/>', name)
        )
    return {}


def micro_manager(folder, wells, interval_min, *, with_xml=True):
    """The times are on the pages only."""
    pieces = list(_pieces(wells, "run_MMStack_{}-Site_0{}.ome.tif"))
    for well, name, first, frames in pieces:
        notes = [
            {"FrameIndex": t, "PositionName": f"{well}-Site_0", "ElapsedTime-ms": t * interval_min * 60_000 + 700}
            for t in range(first, first + len(frames))
        ]
        _write_pages(folder / name, frames, _ome_xml(wells, pieces, None, name) if with_xml else None, notes)
    return {}


def micro_manager_crashed(folder, wells, interval_min):
    return micro_manager(folder, wells, interval_min, with_xml=False)


def ome_one_file(folder, wells, interval_min):
    with tifffile.TiffWriter(folder / "run.ome.tif", bigtiff=True) as tiff:
        for well, frames in wells.items():
            times = {"DeltaT": np.repeat(np.arange(len(frames)) * interval_min * 60.0, 2).tolist()}
            metadata = {"axes": "TCYX", "Name": well, "Channel": {"Name": ["GFP", "BF"]}, "Plane": times}
            tiff.write(deep([[glow(frame), frame] for frame in frames]), metadata=metadata, compression="zlib")
    return {}


def imagej(folder, wells, interval_min):
    for well, frames in wells.items():
        metadata = {"axes": "TZCYX", "finterval": interval_min * 60}
        tifffile.imwrite(folder / f"{well}.tif", np.array([planes(f) for f in frames]), imagej=True, metadata=metadata)
    return {}


def rgb_stack(folder, wells, interval_min):
    for well, frames in wells.items():
        tifffile.imwrite(folder / f"{well}.tif", colour(frames), photometric="rgb", metadata=None)
    return {"frame_interval_min": interval_min}


def ome_zarr(folder, wells, interval_min, version=2):
    def describe(group, **attributes):
        group.attrs.update({"ome": {"version": "0.5", **attributes}} if version == 3 else attributes)

    plate = zarr.open_group(folder / "plate.zarr", mode="w", zarr_format=version)
    describe(plate, plate={"wells": [{"path": f"{well[0]}/{well[1:]}"} for well in wells]})
    axes = [{"name": "t", "type": "time", "unit": "minute"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [interval_min, 1, 1, 3.25, 3.25]}]}
    for well, frames in wells.items():
        group = plate.require_group(well[0]).create_group(well[1:])
        describe(group, well={"images": [{"path": "0"}]})
        image = group.create_group("0")
        describe(image, multiscales=[{"axes": axes, "datasets": [level]}])
        height, width = frames[0].shape
        chunks = (1 if version == 2 else 4, 1, 1, height // 2 + 1, width)
        image.create_array("0", data=deep(frames)[:, None, None], chunks=chunks)
    return {}


def ome_zarr_v3(folder, wells, interval_min):
    return ome_zarr(folder, wells, interval_min, version=3)


def _numbered(template, convert=np.asarray, **sheet):
    def write(folder, wells, interval_min):
        for well, frames in wells.items():
            for index, frame in enumerate(frames):
                moment = datetime(2026, 3, 14, 23) + timedelta(minutes=index * interval_min)
                save(folder / template.format(well=well, index=index, moment=moment), convert(frame))
        return {**sheet, **({} if "moment" in template else {"frame_interval_min": interval_min})}

    return write


def _movie(suffix, codec, bits=8):
    def write(folder, wells, interval_min):
        for well, frames in wells.items():
            depth = cv2.CV_16U if bits > 8 else cv2.CV_8U
            options = [cv2.VIDEOWRITER_PROP_DEPTH, depth, cv2.VIDEOWRITER_PROP_IS_COLOR, 0]
            size, fourcc = frames[0].shape[::-1], cv2.VideoWriter.fourcc(*codec)
            movie = cv2.VideoWriter(str(folder / f"{well}{suffix}"), cv2.CAP_FFMPEG, fourcc, 7, size, options)
            for frame in frames:
                movie.write(deep(frame, bits) if bits > 8 else frame)
            movie.release()
        return {"frame_interval_min": interval_min}

    return write


LAYOUTS = {
    **{
        write.__name__: write
        for write in (
            *(acquifer, acquifer_im03, keyence, keyence_nested, micro_manager, micro_manager_crashed),
            *(ome_one_file, ome_linked, ome_companion, imagej, rgb_stack, ome_zarr, ome_zarr_v3),
        )
    },
    "flat_tiff": _numbered("plate_{well}_t{index}.tif", deep),
    "png_folders": _numbered("{well}/img{index:04d}.png", lambda frame: deep(frame, 12)),
    "dated_png": _numbered("{well}_{moment:%Y%m%d_%H%M%S}.png", lambda frame: deep(colour(frame), 12)),
    "own_pattern": _numbered("{index}x{well}x7{index}.png", file_pattern="{frame}x{well}x*"),
    "movie_ffv1": _movie(".avi", "FFV1"),
    "movie_12_bit": _movie(".mkv", "FFV1", bits=12),
    "jpeg_folders": _numbered("well {well}/{index}.jpg"),
    "movie_mjpeg": _movie(".avi", "MJPG"),
    "movie_mpeg4": _movie(".mp4", "mp4v"),
}
LOSSY = ("jpeg_folders", "movie_mjpeg", "movie_mpeg4")


def write_layout(name, folder, wells, interval_min, **sheet):
    folder.mkdir(parents=True)
    sheet = {**LAYOUTS[name](folder, wells, interval_min), **sheet}
    (folder / "experiment.yaml").write_text(json.dumps(sheet))
    return folder
