"""Running a pipeline on a cohort: finding its cases, sharing them out to workers, and gathering their results."""
