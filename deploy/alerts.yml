# Prometheus alert rules. They assume that each scrape job covers exactly one cluster.
groups:
  - name: tusk
    rules:
      - alert: TuskNoLeader
        expr: max by (job) (tusk_namenode_leader) == 0 or absent(tusk_namenode_leader)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No namenode leads, so no file can be read or written.
          description: Bring back most of the namenodes. "tusk doctor" says which are away.

      - alert: TuskMissingBlocks
        expr: max by (job) (tusk_missing_blocks) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} blocks have no valid replica on a live datanode."
          description: Bring back the datanodes that are away. "hdfs fsck /" names the files.

      - alert: TuskUnderReplicatedBlocks
        expr: max by (job) (tusk_under_replicated_blocks) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} blocks have been short of replicas for a long time."
          description: Repair needs live datanodes with free space. Bring one back, or add a worker.

      - alert: TuskDiskFull
        expr: tusk_disk_free_bytes / tusk_disk_size_bytes < 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Less than a tenth is free under {{ $labels.dir }} on {{ $labels.instance }}."
          description: A namenode stops when its disk is full, and a datanode takes no more blocks.

      - alert: TuskClusterFull
        expr: tusk_available_bytes / tusk_capacity_bytes < 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Less than a twentieth of the datanodes' space is left.
          description: Delete files, or add a worker.

      - alert: TuskDataFolderFailed
        expr: tusk_datanode_failed_folders > 0
        labels: { severity: warning }
        annotations:
          summary: "A data directory has failed on {{ $labels.instance }}."
          description: Its log names the directory. Repair or replace the disk, then restart the datanode.

      - alert: TuskDatanodeDead
        expr: max by (job) (tusk_datanodes{state="dead"}) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} datanodes have been declared dead."
          description: Their blocks are being copied again. "tusk doctor" names them.

      - alert: TuskNoJobtracker
        expr: max by (job) (tusk_jobtracker_active) == 0 or absent(tusk_jobtracker_active)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No jobtracker is active, so no job runs.
          description: Start one. It carries on with the jobs that were running.

      - alert: TuskDaemonNotReady
        expr: tusk_ready == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The daemon at {{ $labels.instance }} is running, but not ready."
          description: Its /readyz says what it waits for.
