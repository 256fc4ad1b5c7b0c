# The rules expect the scrape jobs jobtracker-server and jobtracker-tracker, for one cluster.
groups:
  - name: jobtracker
    rules:
      - alert: JobTrackerNoLeader
        expr: absent(jobtracker_server_is_leader == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No server leads, so no job starts or ends. Bring back a majority of the servers.
      - alert: JobTrackerNodeDown
        expr: up{job=~"jobtracker-(server|tracker)"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: JobTrackerServerCutOff
        expr: jobtracker_server_has_leader == 0 and on () jobtracker_server_is_leader == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not hear the leader."
      - alert: JobTrackerFrequentElections
        expr: max(delta(jobtracker_server_term[15m])) > 5
        labels: { severity: warning }
        annotations:
          summary: Leadership keeps changing. Check the servers' disks and network, or raise election_timeout.
      - alert: JobTrackerSlowCommits
        expr: histogram_quantile(0.99, sum by (le) (rate(jobtracker_commit_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The log takes over 250 ms to commit. Check the servers' disks and network.
      - alert: JobTrackerNoFitTracker
        expr: max(jobtracker_jobs_live) > 0 unless max(jobtracker_trackers{health="healthy"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Jobs wait, and no tracker takes work.
      - alert: JobTrackerTrackerCutOff
        expr: jobtracker_tracker_connected == 0 and on () jobtracker_server_is_leader == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reach the leader."
      - alert: JobTrackerTrackerUnfit
        expr: jobtracker_tracker_fit == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} takes no work. Free space on the disk of its data folder."
      - alert: JobTrackerCredentialsExpiring
        expr: jobtracker_credentials_expiry_timestamp_seconds - time() < 30 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The credentials of {{ $labels.instance }} end within 30 days. Renew them."
