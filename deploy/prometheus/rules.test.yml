rule_files: [rules.yml]

tests:
  - name: everything is wrong
    interval: 1m
    input_series:
      - { series: 'up{job="monitord"}', values: 0+0x80 }
      - { series: 'monitord_lag_records{process="loans"}', values: 20000+100x80 }
      - { series: 'monitord_events_total{process="loans"}', values: 0+100x80 }
      - { series: 'monitord_events_rejected_total{process="loans"}', values: 0+10x80 }
      - { series: 'monitord_store_failures_total{process="loans"}', values: 0+5x80 }
      - { series: 'monitord_source_silent{process="loans"}', values: 1+0x80 }
      - { series: 'monitord_deviations_total{process="loans"}', values: 0+10x80 }
      - { series: 'monitord_open_cases{process="loans"}', values: 100+0x80 }
      - { series: 'monitord_stalled_cases{process="loans"}', values: 30+0x80 }
      - { series: 'monitord_scored_cases{process="loans"}', values: 500+0x80 }
      - { series: 'monitord_scored_estimates{process="loans"}', values: 1000+0x80 }
      - { series: 'monitord_scored_estimates_covered{process="loans"}', values: 600+0x80 }
      - { series: 'monitord_drifts_total{process="loans"}', values: 0+0x65 1+0x14 }
      - { series: 'monitord_alert_failures_total{process="loans",sink="pager"}', values: 0+5x80 }
    alert_rule_test:
      - alertname: MonitordDown
        eval_time: 70m
        exp_alerts:
          - exp_labels: { job: monitord, severity: critical }
            exp_annotations: &down
              summary: "monitord cannot be scraped"
              runbook: docs/guides/runbook.md#monitorddown
      - alertname: MonitordLagging
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: warning }
            exp_annotations:
              summary: "loans is falling behind its events"
              runbook: docs/guides/runbook.md#monitordlagging
      - alertname: MonitordRejectingEvents
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: warning }
            exp_annotations:
              summary: "Over 1% of the records of loans are parked"
              runbook: docs/guides/runbook.md#monitordrejectingevents
      - alertname: MonitordStoreFailing
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: critical }
            exp_annotations:
              summary: "loans cannot commit or restore"
              runbook: docs/guides/runbook.md#monitordstorefailing
      - alertname: MonitordSourceSilent
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: critical }
            exp_annotations:
              summary: "The events of loans have stopped"
              runbook: docs/guides/runbook.md#monitordsourcesilent
      - alertname: MonitordDeviationRateHigh
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: warning }
            exp_annotations:
              summary: "loans has over 5 deviations for 100 events"
              runbook: docs/guides/runbook.md#monitorddeviationratehigh
      - alertname: MonitordManyCasesStalled
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: warning }
            exp_annotations:
              summary: "Over a fifth of the open cases of loans have stalled"
              runbook: docs/guides/runbook.md#monitordmanycasesstalled
      - alertname: MonitordCoverageOff
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: warning }
            exp_annotations:
              summary: "The 80% intervals of loans are off"
              runbook: docs/guides/runbook.md#monitordcoverageoff
      - alertname: MonitordDrift
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: info }
            exp_annotations:
              summary: "loans has drifted from its model"
              runbook: docs/guides/runbook.md#monitorddrift
      - alertname: MonitordAlertsFailing
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, sink: pager, severity: critical }
            exp_annotations:
              summary: "Alerts of loans do not reach pager"
              runbook: docs/guides/runbook.md#monitordalertsfailing

  - name: all is well, and a backlog is shrinking
    interval: 1m
    input_series:
      - { series: 'up{job="monitord"}', values: 1+0x80 }
      - { series: 'monitord_lag_records{process="loans"}', values: 900000-10000x80 }
      - { series: 'monitord_events_total{process="loans"}', values: 0+100x80 }
      - { series: 'monitord_events_rejected_total{process="loans"}', values: 0+0x80 }
      - { series: 'monitord_store_failures_total{process="loans"}', values: 1+0x80 }
      - { series: 'monitord_source_silent{process="loans"}', values: 0+0x80 }
      - { series: 'monitord_deviations_total{process="loans"}', values: 0+2x80 }
      - { series: 'monitord_open_cases{process="loans"}', values: 100+0x80 }
      - { series: 'monitord_stalled_cases{process="loans"}', values: 15+0x80 }
      - { series: 'monitord_scored_cases{process="loans"}', values: 500+0x80 }
      - { series: 'monitord_scored_estimates{process="loans"}', values: 1000+0x80 }
      - { series: 'monitord_scored_estimates_covered{process="loans"}', values: 790+0x80 }
      - { series: 'monitord_drifts_total{process="loans"}', values: 1+0x80 }
      - { series: 'monitord_alert_failures_total{process="loans",sink="pager"}', values: 3+0x80 }
    alert_rule_test:
      - { alertname: MonitordDown, eval_time: 70m }
      - { alertname: MonitordLagging, eval_time: 70m }
      - { alertname: MonitordRejectingEvents, eval_time: 70m }
      - { alertname: MonitordStoreFailing, eval_time: 70m }
      - { alertname: MonitordSourceSilent, eval_time: 70m }
      - { alertname: MonitordDeviationRateHigh, eval_time: 70m }
      - { alertname: MonitordManyCasesStalled, eval_time: 70m }
      - { alertname: MonitordCoverageOff, eval_time: 70m }
      - { alertname: MonitordDrift, eval_time: 70m }
      - { alertname: MonitordAlertsFailing, eval_time: 70m }

  - name: a backfill pages nobody
    interval: 1m
    input_series:
      - { series: 'monitord_partitions_backfilling{process="loans"}', values: 1+0x80 }
      - { series: 'monitord_lag_records{process="loans"}', values: 20000+100x80 }
      - { series: 'monitord_events_total{process="loans"}', values: 0+100x80 }
      - { series: 'monitord_events_rejected_total{process="loans"}', values: 0+10x80 }
      - { series: 'monitord_store_failures_total{process="loans"}', values: 0+5x80 }
      - { series: 'monitord_source_silent{process="loans"}', values: 1+0x80 }
      - { series: 'monitord_deviations_total{process="loans"}', values: 0+10x80 }
      - { series: 'monitord_open_cases{process="loans"}', values: 100+0x80 }
      - { series: 'monitord_stalled_cases{process="loans"}', values: 30+0x80 }
      - { series: 'monitord_scored_cases{process="loans"}', values: 500+0x80 }
      - { series: 'monitord_scored_estimates{process="loans"}', values: 1000+0x80 }
      - { series: 'monitord_scored_estimates_covered{process="loans"}', values: 600+0x80 }
      - { series: 'monitord_drifts_total{process="loans"}', values: 0+0x65 1+0x14 }
      - { series: 'monitord_alert_failures_total{process="loans",sink="pager"}', values: 0+5x80 }
    alert_rule_test:
      - { alertname: MonitordRejectingEvents, eval_time: 70m }
      - { alertname: MonitordSourceSilent, eval_time: 70m }
      - { alertname: MonitordDeviationRateHigh, eval_time: 70m }
      - { alertname: MonitordManyCasesStalled, eval_time: 70m }
      - { alertname: MonitordCoverageOff, eval_time: 70m }
      - { alertname: MonitordDrift, eval_time: 70m }

  - name: a daemon stays down for days, in a job that it shares with other programs
    interval: 1m
    input_series:
      - { series: 'up{job="pods",instance="a"}', values: 1x9 0x3000 1x9 }
      - { series: 'monitord_events_total{job="pods",instance="a",process="loans"}', values: 1x9 stale _x3000 1x9 }
      - { series: 'up{job="pods",instance="b"}', values: 1x3020 }
      - { series: 'monitord_events_total{job="pods",instance="b",process="loans"}', values: 1x3020 }
      - { series: 'up{job="pods",instance="other"}', values: 1x5 0x3015 }
    alert_rule_test:
      - { alertname: MonitordDown, eval_time: 11m }
      - alertname: MonitordDown
        eval_time: 13m
        exp_alerts:
          - { exp_labels: { job: pods, instance: a, severity: critical }, exp_annotations: *down }
      - alertname: MonitordDown
        eval_time: 49h
        exp_alerts:
          - { exp_labels: { job: pods, instance: a, severity: critical }, exp_annotations: *down }
      - { alertname: MonitordDown, eval_time: 3015m }

  - name: a pod is replaced by one that takes minutes to start, and then the last old one is
    interval: 1m
    input_series:
      - { series: 'up{job="pods",instance="a"}', values: 1x9 0 stale }
      - { series: 'monitord_events_total{job="pods",instance="a",process="loans"}', values: 1x9 stale }
      - { series: 'up{job="pods",instance="b"}', values: 1x19 stale }
      - { series: 'monitord_events_total{job="pods",instance="b",process="loans"}', values: 1x19 stale }
      - { series: 'up{job="pods",instance="c"}', values: _x10 0x3 1x60 }
      - { series: 'monitord_events_total{job="pods",instance="c",process="loans"}', values: _x14 1x60 }
    alert_rule_test:
      - { alertname: MonitordDown, eval_time: 13m }
      - { alertname: MonitordDown, eval_time: 14m }
      - { alertname: MonitordDown, eval_time: 23m }
      - { alertname: MonitordDown, eval_time: 70m }

  - name: the only pod is replaced
    interval: 1m
    input_series:
      - { series: 'up{job="monitord",instance="a"}', values: 1x9 stale }
      - { series: 'monitord_events_total{job="monitord",instance="a",process="loans"}', values: 1x9 stale }
      - { series: 'up{job="monitord",instance="b"}', values: _x10 0 1x60 }
      - { series: 'monitord_events_total{job="monitord",instance="b",process="loans"}', values: _x11 1x60 }
    alert_rule_test:
      - { alertname: MonitordDown, eval_time: 12m }
      - { alertname: MonitordDown, eval_time: 13m }
      - { alertname: MonitordDown, eval_time: 70m }

  - name: the pods of one process vanish, and later all
    interval: 1m
    input_series:
      - { series: 'up{job="pods",instance="a"}', values: 1x9 stale }
      - { series: 'monitord_events_total{job="pods",instance="a",process="loans"}', values: 1x9 stale }
      - { series: 'up{job="pods",instance="b"}', values: 1x99 stale }
      - { series: 'monitord_events_total{job="pods",instance="b",process="orders"}', values: 1x99 stale }
      - { series: 'up{job="pods",instance="other"}', values: 1x3000 }
    alert_rule_test:
      - { alertname: MonitordDown, eval_time: 11m }
      - alertname: MonitordDown
        eval_time: 13m
        exp_alerts:
          - { exp_labels: { process: loans, severity: critical }, exp_annotations: *down }
      - alertname: MonitordDown
        eval_time: 23h
        exp_alerts:
          - { exp_labels: { process: loans, severity: critical }, exp_annotations: *down }
          - { exp_labels: { process: orders, severity: critical }, exp_annotations: *down }
      - alertname: MonitordDown
        eval_time: 49h
        exp_alerts:
          - { exp_labels: { severity: critical }, exp_annotations: *down }

  - name: a daemon goes on with another process
    interval: 1m
    input_series:
      - { series: 'up{job="pods",instance="a"}', values: 1x70 }
      - { series: 'monitord_events_total{job="pods",instance="a",process="loans"}', values: 1x9 stale }
      - { series: 'monitord_events_total{job="pods",instance="a",process="orders"}', values: _x10 1x60 }
    alert_rule_test:
      - { alertname: MonitordDown, eval_time: 70m }

  - name: no daemon was ever scraped
    interval: 1m
    input_series:
      - { series: 'up{job="pods",instance="other"}', values: 1x10 }
    alert_rule_test:
      - alertname: MonitordDown
        eval_time: 3m
        exp_alerts:
          - { exp_labels: { severity: critical }, exp_annotations: *down }

  - name: input is lost while the daemon runs, and a later gap in the scrapes is no new loss
    interval: 1m
    input_series:
      - { series: 'monitord_input_skipped_offsets_total{job="pods",instance="a",process="loans"}', values: 0x99 500x99 stale _x20 500x99 }
    alert_rule_test:
      - { alertname: MonitordInputLost, eval_time: 99m }
      - alertname: MonitordInputLost
        eval_time: 100m
        exp_alerts: &lost
          - exp_labels: { process: loans, severity: critical }
            exp_annotations:
              summary: "Input of loans was deleted before it was read"
              runbook: docs/guides/runbook.md#monitordinputlost
      - { alertname: MonitordInputLost, eval_time: 155m, exp_alerts: *lost }
      - { alertname: MonitordInputLost, eval_time: 165m }
      - { alertname: MonitordInputLost, eval_time: 230m }
      - { alertname: MonitordInputLost, eval_time: 275m }

  - name: input is lost before a new pod's first scrape
    interval: 1m
    input_series:
      - { series: 'monitord_input_skipped_offsets_total{job="pods",instance="a",process="loans"}', values: _x100 500x99 }
    alert_rule_test:
      - { alertname: MonitordInputLost, eval_time: 100m, exp_alerts: *lost }
      - { alertname: MonitordInputLost, eval_time: 165m }

  - name: input is lost during a long stop
    interval: 1m
    input_series:
      - { series: 'monitord_input_skipped_offsets_total{job="pods",instance="a",process="loans"}', values: 0x9 stale _x289 500x99 }
    alert_rule_test:
      - { alertname: MonitordInputLost, eval_time: 300m, exp_alerts: *lost }
      - { alertname: MonitordInputLost, eval_time: 365m }

  - name: as much input is lost again across a restart, and none across the next
    interval: 1m
    input_series:
      - { series: 'monitord_input_skipped_offsets_total{job="pods",instance="a",process="loans"}', values: 500x199 0x99 }
      - { series: 'process_start_time_seconds{job="pods",instance="a"}', values: 0x99 6000x99 12000x99 }
    alert_rule_test:
      - { alertname: MonitordInputLost, eval_time: 99m }
      - { alertname: MonitordInputLost, eval_time: 100m, exp_alerts: *lost }
      - { alertname: MonitordInputLost, eval_time: 165m }
      - { alertname: MonitordInputLost, eval_time: 205m }
