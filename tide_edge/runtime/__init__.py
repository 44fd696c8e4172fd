"""What runs when: the scheduler, the pipeline, and the jobs that drive it."""
