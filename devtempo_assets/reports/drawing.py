"""What the figures share."""

import base64
import io
import re
import warnings
from collections.abc import Mapping, Sequence
from math import ceil, floor, log10
from typing import TYPE_CHECKING, Any

from devtempo_assets.storage.home import digest

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, PINK, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "0.7"
_SERIES = (BLUE, ORANGE, GREEN, PINK, "#E69F00", "#56B4E9")
TEMPO = "Tempo (stage h per clock h)"
ELAPSED = "Time since the first frame (h)"
_PANEL_IN = (4.2, 3.5)
_ROW_IN, _MARGINS_IN, _NAMES_IN = 0.36, (0.6, 0.65), 2.85
_LETTER_IN, _MAX_NAME = 0.085, 100


def panels(title: str, labels: Sequence[tuple[str, str]], top: float = 0.84) -> tuple[Figure, list[Axes]]:
    """Side by side, each with its x and y label. Margins are fixed, since fitting them takes longer than drawing."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(_PANEL_IN[0] * len(labels), _PANEL_IN[1]))
    figure.text(0.01, 0.985, clipped(title, 50 * len(labels)), va="top", parse_math=False)
    found = []
    for number, (x_label, y_label) in enumerate(labels):
        axes = figure.add_axes(
            ((number + 0.18) / len(labels), 0.14, 0.78 / len(labels), top - 0.14), xlabel=x_label, ylabel=y_label
        )
        axes.spines[["top", "right"]].set_visible(False)
        axes.locator_params(nbins=5)
        found.append(axes)
    return figure, found


def with_room_beside(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    """For a legend."""
    figure, (axes, beside) = panels(title, [(x_label, y_label), ("", "")])
    beside.remove()
    axes.set_position((0.09, 0.14, 0.52, 0.74))
    return figure, axes


def with_rows(title: str, labels: Sequence[str], names: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """Panels that share a row for each name, counted down from 0."""
    figure, axes = panels(title, [(label, "") for label in labels] + [("", "")] * (len(labels) == 1))
    for spare in axes[len(labels) :]:
        spare.remove()
    width_in, height_in = 12 if len(labels) > 1 else 8.4, _ROW_IN * max(len(names), 3) + sum(_MARGINS_IN)
    figure.set_size_inches(width_in, height_in)
    left, bottom = (
        min(0.35 + _LETTER_IN * max(map(len, names), default=0), _NAMES_IN) / width_in,
        _MARGINS_IN[0] / height_in,
    )
    pitch = (1 - left) / len(labels)
    for number, own in enumerate(axes[: len(labels)]):
        own.set_position((left + pitch * number, bottom, pitch - 0.025, 1 - sum(_MARGINS_IN) / height_in))
        own.set(ylim=(len(names) - 0.5, -0.5), yticks=[])
    axes[0].set_yticks(range(len(names)), list(map(clipped, names)), parse_math=False, fontsize=9)
    return figure, axes[: len(labels)]


def line_styles(is_control: Sequence[bool]) -> list[dict[str, Any]]:
    """The first control is black. Colours repeat only with another dash."""
    first = is_control.index(True) if True in is_control else None
    styles = ({"color": colour, "linestyle": dash} for dash in ("-", "--", ":") for colour in _SERIES)
    return [{"color": "black"} if number == first else next(styles) for number in range(len(is_control))]


def plain_log_axis(axes: Axes, which: str, low: float, high: float) -> None:
    """With ticks at 1 and 3 of each decade. Matplotlib's own are typeset as formulas, which is slow."""
    ticks = [step * 10.0**power for power in range(floor(log10(low)) - 1, ceil(log10(high)) + 1) for step in (1, 3)]
    ticks = [tick for tick in ticks if low / 1.3 <= tick <= high * 1.3] or [low]
    ticks = ticks[:: -(-len(ticks) // 8)]
    settings = {"scale": "log", "lim": (low / 1.3, high * 1.3), "ticks": ticks}
    axes.set(**{which + name: value for name, value in settings.items()})
    axes.set(**{f"{which}ticklabels": [f"{tick:g}" for tick in ticks]})
    axes.minorticks_off()


def legend_above(axes: Axes, n_columns: int = 2) -> None:
    legend = axes.legend(
        frameon=False,
        fontsize=8,
        ncols=n_columns,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        borderaxespad=0,
        labelspacing=0.2,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def legend_beside(axes: Axes) -> None:
    for text in axes.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
        text.set_parse_math(False)


def clipped(label: str, most: int = 34) -> str:
    """Its end often has the dose, and so is kept."""
    label = "".join(letter if letter.isprintable() else "?" for letter in label)
    return label if len(label) <= most else f"{label[: most - most // 3 - 1]}…{label[-(most // 3) :]}"


def png(figure: Figure) -> bytes:
    return _saved(figure, format="png", dpi=90, pil_kwargs={"compress_level": 3})


def vector(figure: Figure, kind: str) -> bytes:
    """SVG or PDF, with text that can be edited, and the same bytes for the same figure."""
    from matplotlib import rc_context

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "devtempo", "pdf.fonttype": 42}):
        return _saved(figure, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})


def _saved(figure: Figure, **options: Any) -> bytes:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(picture := io.BytesIO(), **options)
    return picture.getvalue()


def figure_row(
    experiment: str | None, name: str, figure: Figure, key: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """`key` keeps apart groups whose labels read the same."""
    return {
        "experiment": experiment,
        "name": file_name(name, "png", *map(str, (key or {}).values())),
        "image": png(figure),
    }


def file_name(name: str, suffix: str, *more: str) -> str:
    return f"{safe_name(name, *more)}.{suffix}"


def safe_name(name: str, *more: str) -> str:
    """Safe on any system, and different for different names."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:_MAX_NAME]
    return safe if safe == name and not more else f"{safe}-{digest(name, *more)[:6]}".lstrip("-")


def markdown(kind: str, content: bytes) -> str:
    return f"![preview](data:image/{kind};base64,{base64.b64encode(content).decode()})"
