size: full
seed: 1
results: results
corpus: null # a folder with an analyses.json, to add to the packaged analyses
packaged: true

# Replicates are data sets for each setting. Each kind of work is dealt among its jobs, which changes no result.
sizes:
  full:
    corpus: { jobs: 8 }
    gaussian: { jobs: 3, replicates: 1000, audited: 10 }
    beyond: { jobs: 6, replicates: 200 }
    verdicts: { jobs: 10, replicates: 200 }
  quick:
    corpus: { jobs: 2 }
    gaussian: { jobs: 1, replicates: 10, audited: 1 }
    beyond: { jobs: 1, replicates: 3 }
    verdicts: { jobs: 1, replicates: 1 }
