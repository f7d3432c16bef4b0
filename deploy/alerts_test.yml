# Run with: promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy cluster, through a fail-over
    interval: 1m
    input_series:
      - { series: 'tusk_namenode_leader{job="tusk",instance="a"}', values: 1 1 0 0+0x10 }
      - { series: 'tusk_namenode_leader{job="tusk",instance="b"}', values: 0 0 0 1+0x10 }
      - { series: 'tusk_jobtracker_active{job="tusk",instance="c"}', values: 1+0x13 }
      - { series: 'tusk_missing_blocks{job="tusk",instance="b"}', values: 0+0x13 }
      - { series: 'tusk_disk_size_bytes{job="tusk",instance="a",dir="/d"}', values: 100+0x13 }
      - { series: 'tusk_disk_free_bytes{job="tusk",instance="a",dir="/d"}', values: 11+0x13 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 2m, exp_samples: [] }
      - { expr: ALERTS, eval_time: 10m, exp_samples: [] }

  - name: no leader, missing blocks and a full disk
    interval: 1m
    input_series:
      - { series: 'tusk_namenode_leader{job="tusk",instance="a"}', values: 0+0x13 }
      - { series: 'tusk_jobtracker_active{job="tusk",instance="c"}', values: 1+0x13 }
      - { series: 'tusk_missing_blocks{job="other",instance="b"}', values: 3+0x13 }
      - { series: 'tusk_disk_size_bytes{job="tusk",instance="a",dir="/d"}', values: 100+0x13 }
      - { series: 'tusk_disk_free_bytes{job="tusk",instance="a",dir="/d"}', values: 9+0x13 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="TuskNoLeader"}', value: 1 }
          - { labels: '{alertname="TuskMissingBlocks"}', value: 1 }
          - { labels: '{alertname="TuskDiskFull"}', value: 1 }

  - name: every master is down
    interval: 1m
    input_series:
      - { series: 'tusk_ready{job="tusk",instance="w"}', values: 0+0x13 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="TuskNoLeader"}', value: 1 }
          - { labels: '{alertname="TuskNoJobtracker"}', value: 1 }
