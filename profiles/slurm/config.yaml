# Submits every job to SLURM: snakemake all --profile profiles/slurm
# Copy this folder, and fill in what your cluster needs.
executor: slurm
jobs: 50
retries: 2  # A training job that is cut off resumes from its checkpoint.
latency-wait: 60
slurm-status-command: squeue  # sacct hangs on a cluster with no accounting.

default-resources:
  mem_mb: 4000
  runtime: 120  # minutes
  # slurm_partition: cpu
  # slurm_account: my-project

set-resources:
  clean_corpus:
    mem_mb: 8000
  learn_vocab:
    mem_mb: 8000
  train_student: &training
    mem_mb: 12000
    runtime: 1440
    # gpu: 1
    # slurm_partition: gpu
  finetune_student: *training
  finetune_student_4bit: *training
  train_baseline: *training
  train_teacher: *training
  train_back_translation: *training
  finetune_teacher: *training
  describe_teacher:
    mem_mb: 12000
  translate_shard: &teaching
    mem_mb: 12000
    runtime: 720
    # gpu: 1
    # slurm_partition: gpu
  test_teacher: *teaching
  mix_corpus:
    mem_mb: 8000
    runtime: 720
  shortlist_student:
    mem_mb: 8000
  shortlist_student_4bit:
    mem_mb: 8000
  time_system:
    slurm_extra: "'--exclusive'"  # Other jobs on the node would skew the timing.
  time_teacher:
    mem_mb: 12000
    # gpu: 1  # Only for a `command` that cannot run without one. Other kinds are timed on the CPU.
    slurm_extra: "'--exclusive'"
