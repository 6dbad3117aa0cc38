# So that a run that was killed resumes, instead of asking what to do with a half-written file.
rerun-incomplete: true
