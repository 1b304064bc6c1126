# The cluster profile: snakemake --profile slurm
# This file is the one place for your cluster's names. docs/clusters.md has the rest.

executor: slurm
jobs: 100         # in the queue at once
retries: 3        # each retry asks for more memory and time, and resumes
latency-wait: 60  # seconds for a node's files to show on this host

default-resources:
  mem_mb: 2000
  # slurm_account: my-account
  # slurm_partition: my-cpu-partition

set-threads:
  subset: 4  # decoding images
  target: 4
  embed: 4
  score: 4

set-resources:
  train: &training
    gpu: 1  # 0 on a cluster without GPUs
    # gpu_model: h100
    # gres: "gpu:1"  # with `gpu: 0`, on a cluster that wants --gres
    # slurm_partition: my-gpu-partition
  score: *training
  embed: *training
  heads: *training
  export: *training
