# Needs snakemake-executor-plugin-slurm. Add slurm_account and slurm_partition to the resources if your site asks for them.
executor: slurm
jobs: 100
latency-wait: 60
default-resources:
  mem_mb: 3000
  runtime: 30
set-resources:
  tabulate:
    mem_mb: 6000
