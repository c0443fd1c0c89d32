route:
  receiver: on-call
  # Not by case: one notification lists all the cases that deviate in the same way.
  # Add the names in `[cases] labels` if each team is to get a notification of its own.
  group_by: [alertname, process, kind, rule, severity]
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 4h
  routes:
    - matchers: [severity = critical]
      repeat_interval: 1h
    - matchers: ['severity = info', 'alertname =~ "CaseDeviation|DeviationStorm"']
      receiver: nobody

inhibit_rules:
  - source_matchers: [alertname = SourceSilent]
    target_matchers: [alertname = MonitordSourceSilent]
    equal: [process]

receivers:
  # These show on Alertmanager's own page, and reach no one.
  - name: nobody
  # As it stands, alerts show only on Alertmanager's own page. Add a way to reach you.
  - name: on-call
    # webhook_configs: [{ url: "http://127.0.0.1:5001/" }]
