# Each job is submitted as its own background process, which shares nothing with the others but files.
executor: cluster-generic
cluster-generic-submit-cmd: sh profiles/local-cluster/submit.sh
jobs: 2
seconds-between-status-checks: 1
