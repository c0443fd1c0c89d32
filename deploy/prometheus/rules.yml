groups:
  - name: monitord
    rules:
      # Longer than the rules' own windows, so that they have forgotten a backfill before they speak again.
      - record: process:monitord_backfilling:recently
        expr: max by (process) (max_over_time(monitord_partitions_backfilling[11m])) > 0

      # A daemon is known by its metrics, under any job name, and is remembered while its target is down.
      - record: job_instance_process:monitord_daemon:known
        expr: |
          group by (job, instance, process) (monitord_events_total)
          or (last_over_time(job_instance_process:monitord_daemon:known[1d]) and on (job, instance) up == 0)

      # In turn: a daemon is down; a target in a job named for it has not come up; a process has lost its
      # last target; there is no daemon at all.
      - alert: MonitordDown
        expr: |
          (up == 0 and on (job, instance) job_instance_process:monitord_daemon:known)
          or (up{job="monitord"} == 0 and up{job="monitord"} offset 5m)
          or (
            group by (process) (last_over_time(job_instance_process:monitord_daemon:known[1d]) unless on (job, instance) up)
            unless on (process) job_instance_process:monitord_daemon:known
          )
          or absent_over_time(job_instance_process:monitord_daemon:known[1d])
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "monitord cannot be scraped"
          runbook: docs/guides/runbook.md#monitorddown

      - alert: MonitordLagging
        expr: |
          sum by (process) (monitord_lag_records) > 10000
          and sum by (process) (deriv(monitord_lag_records[5m])) >= 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.process }} is falling behind its events"
          runbook: docs/guides/runbook.md#monitordlagging

      - alert: MonitordRejectingEvents
        expr: |
          sum by (process) (rate(monitord_events_rejected_total[10m]))
          / (sum by (process) (rate(monitord_events_rejected_total[10m])) + sum by (process) (rate(monitord_events_total[10m])))
          > 0.01
          unless on (process) process:monitord_backfilling:recently
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of the records of {{ $labels.process }} are parked"
          runbook: docs/guides/runbook.md#monitordrejectingevents

      - alert: MonitordStoreFailing
        expr: sum by (process) (increase(monitord_store_failures_total[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.process }} cannot commit or restore"
          runbook: docs/guides/runbook.md#monitordstorefailing

      # The counter can rise before a daemon's first scrape, which `increase` does not see. So a count above
      # zero is also news if it differs from that of an hour ago, or if the daemon started since.
      - alert: MonitordInputLost
        expr: |
          group by (process) (
            increase(monitord_input_skipped_offsets_total[1h]) > 0
            or (
              last_over_time(monitord_input_skipped_offsets_total[1h]) > 0
              unless last_over_time(monitord_input_skipped_offsets_total[1h])
                == last_over_time(monitord_input_skipped_offsets_total[1d] offset 1h)
            )
            or (monitord_input_skipped_offsets_total > 0 and on (job, instance) time() - process_start_time_seconds < 3600)
          )
        labels: { severity: critical }
        annotations:
          summary: "Input of {{ $labels.process }} was deleted before it was read"
          runbook: docs/guides/runbook.md#monitordinputlost

      - alert: MonitordSourceSilent
        expr: |
          sum by (process) (monitord_source_silent) > 0
          unless on (process) process:monitord_backfilling:recently
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The events of {{ $labels.process }} have stopped"
          runbook: docs/guides/runbook.md#monitordsourcesilent

      - alert: MonitordDeviationRateHigh
        expr: |
          sum by (process) (rate(monitord_deviations_total[10m]))
          / sum by (process) (rate(monitord_events_total[10m])) > 0.05
          and sum by (process) (increase(monitord_deviations_total[10m])) >= 10
          unless on (process) process:monitord_backfilling:recently
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.process }} has over 5 deviations for 100 events"
          runbook: docs/guides/runbook.md#monitorddeviationratehigh

      - alert: MonitordManyCasesStalled
        expr: |
          sum by (process) (monitord_stalled_cases) / sum by (process) (monitord_open_cases) > 0.2
          and sum by (process) (monitord_stalled_cases) >= 10
          unless on (process) process:monitord_backfilling:recently
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over a fifth of the open cases of {{ $labels.process }} have stalled"
          runbook: docs/guides/runbook.md#monitordmanycasesstalled

      - alert: MonitordCoverageOff
        expr: |
          abs(sum by (process) (monitord_scored_estimates_covered) / sum by (process) (monitord_scored_estimates) - 0.8) > 0.1
          and sum by (process) (monitord_scored_cases) >= 200
          unless on (process) process:monitord_backfilling:recently
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "The 80% intervals of {{ $labels.process }} are off"
          runbook: docs/guides/runbook.md#monitordcoverageoff

      - alert: MonitordDrift
        expr: |
          sum by (process) (increase(monitord_drifts_total[10m])) > 0
          unless on (process) process:monitord_backfilling:recently
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.process }} has drifted from its model"
          runbook: docs/guides/runbook.md#monitorddrift

      - alert: MonitordAlertsFailing
        expr: sum by (process, sink) (increase(monitord_alert_failures_total[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Alerts of {{ $labels.process }} do not reach {{ $labels.sink }}"
          runbook: docs/guides/runbook.md#monitordalertsfailing
