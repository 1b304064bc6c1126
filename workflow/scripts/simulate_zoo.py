from moonshape.base.step import step
from moonshape.config.simulation_keys import Simulation
from moonshape.zoo.simulation import simulate

with step() as job:
    simulate(Simulation(**job.settings)).save(job.output[0])
