# This profile submits the jobs to SLURM: halfpint run --profile profiles/slurm
# Copy this folder, and fill in what your cluster needs. Each rule computes its memory and time.
executor: slurm
jobs: 50
retries: 2  # Each retry asks for more memory and time. Requeueing at a time limit uses none.
latency-wait: 60
slurm-status-command: squeue  # sacct hangs on a cluster with no accounting.
slurm-requeue: true

# default-resources:
#   slurm_partition: cpu
#   slurm_account: my-project

set-resources:
  train_student: &training
    gpu: 0  # With more than 1, training runs one rank per GPU.
    # slurm_partition: gpu
    # runtime: 240  # Minutes, if the partition allows less than a day.
  finetune_student: *training
  finetune_student_4bit: *training
  train_baseline: *training
  train_teacher: *training
  train_back_translation: *training
  finetune_teacher: *training
  translate_shard: &teaching
    gpu: 0
    # slurm_partition: gpu
  test_teacher: *teaching
  time_system:
    slurm_extra: "'--exclusive'"  # Other jobs on the node would skew the timing.
  time_teacher:
    gpu: 0  # Set this only for a `command` teacher that needs a GPU. Others are timed on the CPU.
    slurm_extra: "'--exclusive'"
