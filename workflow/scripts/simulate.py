from moonshape.base.logs import snakemake_job
from moonshape.config.simulation_keys import Simulation
from moonshape.zoo.simulation import simulate

with snakemake_job(globals()) as job:
    simulate(Simulation.model_validate_json(job.params.settings)).save(job.output.predictions)
