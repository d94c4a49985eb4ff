# promtool test rules alerts.test.yml
# Each alert is checked twice: while it must be quiet, and once it must fire.
rule_files: [alerts.yml]
tests:
- input_series:
  - {series: 'up{job="genesis"}', values: 1x5 0x20}
  alert_rule_test:
  - {alertname: GenesisDown, eval_time: 3m}
  - alertname: GenesisDown
    eval_time: 10m
    exp_alerts:
    - exp_labels: {severity: critical, job: genesis}
      exp_annotations: {summary: The node does not answer. Start it again with `genesis up`.}
  interval: 1m
- input_series:
  - {series: 'genesis_queue_depth{state="queued"}', values: 4x70}
  - {series: 'genesis_goals_total{status="verified"}', values: 0+1x20 20x50}
  alert_rule_test:
  - {alertname: GenesisQueueStuck, eval_time: 40m}
  - alertname: GenesisQueueStuck
    eval_time: 60m
    exp_alerts:
    - exp_labels: {severity: critical, state: queued}
      exp_annotations: {summary: 'Goals are queued, and none has ended for half an hour.'}
  interval: 1m
- input_series:
  - {series: 'genesis_actors{kind="sandbox"}', values: '0x40'}
  - {series: 'genesis_queue_depth{state="queued"}', values: 0x20 3x20}
  alert_rule_test:
  - {alertname: GenesisNoWorkers, eval_time: 19m}
  - alertname: GenesisNoWorkers
    eval_time: 35m
    exp_alerts:
    - exp_labels: {severity: critical, kind: sandbox}
      exp_annotations: {summary: 'Goals are queued, but no sandbox worker is running. See `ray status`.'}
  interval: 1m
- input_series:
  - {series: genesis_goals_refused_total, values: 0x10 5x10}
  alert_rule_test:
  - {alertname: GenesisQueueFull, eval_time: 9m}
  - alertname: GenesisQueueFull
    eval_time: 13m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations: {summary: 'Goals were refused. Add workers, or raise max_queue.'}
  interval: 1m
- input_series:
  - {series: 'genesis_restarts_total{kind="planner"}', values: 0x5 1x20 2+1x10}
  alert_rule_test:
  - {alertname: GenesisRestarting, eval_time: 15m}
  - alertname: GenesisRestarting
    eval_time: 34m
    exp_alerts:
    - exp_labels: {severity: warning, kind: planner}
      exp_annotations: {summary: Actors keep being lost. See node.log.}
  interval: 1m
- input_series:
  - {series: 'genesis_model_faults_total{provider="vllm"}', values: 0+1x20 30+10x20}
  - {series: 'genesis_model_seconds_count{provider="vllm"}', values: 0+5x41}
  alert_rule_test:
  - {alertname: GenesisModelFailing, eval_time: 20m}
  - alertname: GenesisModelFailing
    eval_time: 38m
    exp_alerts:
    - exp_labels: {severity: warning, provider: vllm}
      exp_annotations: {summary: More model calls fail than succeed.}
  interval: 1m
- input_series:
  - {series: 'genesis_recall_seconds_bucket{le="0.1"}', values: 0+10x20 200x25}
  - {series: 'genesis_recall_seconds_bucket{le="5"}', values: 0+10x45}
  - {series: 'genesis_recall_seconds_bucket{le="+Inf"}', values: 0+10x45}
  alert_rule_test:
  - {alertname: GenesisRecallSlow, eval_time: 20m}
  - alertname: GenesisRecallSlow
    eval_time: 40m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations: {summary: One search of memory in twenty takes over a second. Add shards.}
  interval: 1m
- input_series:
  - {series: genesis_disk_free_bytes, values: 9e9x5 1e9x10}
  alert_rule_test:
  - {alertname: GenesisDiskLow, eval_time: 7m}
  - alertname: GenesisDiskLow
    eval_time: 14m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations: {summary: The home's disk has under 2 GB free.}
  interval: 1m
