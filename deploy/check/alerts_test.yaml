rule_files: [../prometheus/alerts.yaml]
tests:
  - name: a healthy cluster raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="jobtracker-server",instance="a"}', values: 1x20 }
      - { series: 'jobtracker_server_is_leader{instance="a"}', values: 1x20 }
      - { series: 'jobtracker_server_is_leader{instance="b"}', values: 0x20 }
      - { series: 'jobtracker_server_has_leader{instance="b"}', values: 1x20 }
      - { series: 'jobtracker_server_term{instance="a"}', values: 3x10 4x9 }
      - { series: 'jobtracker_commit_seconds_bucket{le="0.1"}', values: 0+10x20 }
      - { series: 'jobtracker_commit_seconds_bucket{le="+Inf"}', values: 0+10x20 }
      - { series: 'jobtracker_jobs_live{instance="a"}', values: 2x20 }
      - { series: 'jobtracker_trackers{instance="a",health="healthy"}', values: 1x20 }
      - { series: 'jobtracker_trackers{instance="b",health="healthy"}', values: 0x20 }
      - { series: 'jobtracker_tracker_connected{instance="t"}', values: 1x20 }
      - { series: 'jobtracker_tracker_fit{instance="t"}', values: 1x20 }
      - { series: 'jobtracker_credentials_expiry_timestamp_seconds{instance="t"}', values: 9000000x20 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 20m, exp_samples: [] }

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - { series: 'up{job="jobtracker-server",instance="c"}', values: 0x20 }
      - { series: 'jobtracker_server_is_leader{instance="a"}', values: 1x20 }
      - { series: 'jobtracker_server_has_leader{instance="b"}', values: 0x20 }
      - { series: 'jobtracker_server_term{instance="a"}', values: 1+1x20 }
      - { series: 'jobtracker_commit_seconds_bucket{le="0.1"}', values: 0x20 }
      - { series: 'jobtracker_commit_seconds_bucket{le="1"}', values: 0+10x20 }
      - { series: 'jobtracker_commit_seconds_bucket{le="+Inf"}', values: 0+10x20 }
      - { series: 'jobtracker_jobs_live{instance="a"}', values: 2x20 }
      - { series: 'jobtracker_trackers{instance="a",health="healthy"}', values: 0x20 }
      - { series: 'jobtracker_tracker_connected{instance="t"}', values: 0x20 }
      - { series: 'jobtracker_tracker_fit{instance="t"}', values: 0x20 }
      - { series: 'jobtracker_credentials_expiry_timestamp_seconds{instance="t"}', values: 90000x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="JobTrackerNodeDown"}', value: 1 }
          - { labels: '{alertname="JobTrackerServerCutOff"}', value: 1 }
          - { labels: '{alertname="JobTrackerFrequentElections"}', value: 1 }
          - { labels: '{alertname="JobTrackerSlowCommits"}', value: 1 }
          - { labels: '{alertname="JobTrackerNoFitTracker"}', value: 1 }
          - { labels: '{alertname="JobTrackerTrackerCutOff"}', value: 1 }
          - { labels: '{alertname="JobTrackerTrackerUnfit"}', value: 1 }
          - { labels: '{alertname="JobTrackerCredentialsExpiring"}', value: 1 }

  - name: no leader is one alert, not one a node
    interval: 1m
    input_series:
      - { series: 'jobtracker_server_is_leader{instance="a"}', values: 0x20 }
      - { series: 'jobtracker_server_has_leader{instance="a"}', values: 0x20 }
      - { series: 'jobtracker_tracker_connected{instance="t"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="JobTrackerNoLeader"}', value: 1 }
