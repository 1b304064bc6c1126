import pytest

from moonshape.config.simulation_keys import Simulation
from moonshape.notebook.diagnose import diagnose_zoo
from moonshape.zoo.simulation import simulate


@pytest.fixture(scope="session")
def zoo():
    return simulate(Simulation(simulation={"n": 400, "n_test": 200}, grid={"epochs": [1, 10], "seed": [0]}))


@pytest.fixture(scope="session")
def study(zoo):
    return diagnose_zoo(zoo, "gaussians")
