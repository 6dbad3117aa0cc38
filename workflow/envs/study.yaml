# Used only with --software-deployment-method conda. Otherwise jobs run in Snakemake's own environment.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - pip
  - pip:
      - ../..[study]
