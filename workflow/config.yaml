size: full
seed: 1
results: results
corpus: null # "published", or a folder with an analyses.json to add to the packaged analyses
packaged: true
mirror: null # a folder of <owner>/<repo> copies, read in place of the network
cache: null # a folder for downloads, and for the scoring set's refits that do not depend on the audit

# Replicates are data sets for each setting, and "every" does only one task in so many.
# Each kind of work is dealt among its jobs, which changes no result.
sizes:
  full:
    corpus: { jobs: 8 }
    audits: { jobs: 8 }
    held-out: { jobs: 8, sample: scoring }
    gaussian: { jobs: 3, replicates: 1000 }
    beyond: { jobs: 2, replicates: 50 }
    verdicts: { jobs: 8, replicates: 24 }
  quick:
    corpus: { jobs: 2, every: 15 }
    audits: { jobs: 1, every: 60 }
    held-out: { jobs: 1, every: 120, sample: tuning } # a trial run must not show the scoring sample
    gaussian: { jobs: 1, replicates: 4, every: 3 }
    beyond: { jobs: 1, replicates: 1 }
    verdicts: { jobs: 1, replicates: 1, every: 32 }
