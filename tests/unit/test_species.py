import numpy as np
import pytest

from devtempo_models.species import species_name, stage_names


@pytest.mark.parametrize(
    ("species", "stage_hpf", "reference_c", "name"),
    [
        ("zebrafish", 6.0, 28.0, "shield"),
        ("zebrafish", 5.99, None, "germ-ring"),
        ("zebrafish", 25.0, 28.5, "prim-5"),
        ("zebrafish", 25.0, 25.0, "20-25 somites"),
        ("zebrafish", 25.0, 20.0, None),
        ("zebrafish", np.nan, 28.5, None),
        ("medaka", 18.0, 26.0, "stage 15 (mid gastrula)"),
        ("medaka", 0.5, 26.0, None),
        ("stickleback", 10.0, 16.0, None),
    ],
)
def test_stage_names(species, stage_hpf, reference_c, name):
    assert stage_names(species, np.array([stage_hpf]), reference_temperature_c=reference_c) == [name]


def test_spellings_of_a_species_are_one_species():
    assert [species_name(typed) for typed in ("Danio  rerio", "MEDAKA ", "Cod")] == ["zebrafish", "medaka", "cod"]
