groups:
- name: genesis
  rules:
  - alert: GenesisDown
    expr: up{job="genesis"} == 0
    for: 2m
    labels: {severity: critical}
    annotations: {summary: The node does not answer. Start it again with `genesis up`.}
  - alert: GenesisQueueStuck
    expr: genesis_queue_depth{state="queued"} > 0 and on (instance) sum by (instance) (increase(genesis_goals_total[30m])) == 0
    for: 5m
    labels: {severity: critical}
    annotations: {summary: 'Goals are queued, and none has ended for half an hour.'}
  - alert: GenesisNoWorkers
    expr: genesis_actors{kind="sandbox"} == 0 and on (instance) genesis_queue_depth{state="queued"} > 0
    for: 10m
    labels: {severity: critical}
    annotations: {summary: 'Goals are queued, but no sandbox worker is running. See `ray status`.'}
  - alert: GenesisQueueFull
    expr: increase(genesis_goals_refused_total[10m]) > 0
    labels: {severity: warning}
    annotations: {summary: 'Goals were refused. Add workers, or raise max_queue.'}
  - alert: GenesisRestarting
    expr: increase(genesis_restarts_total[15m]) > 4
    labels: {severity: warning}
    annotations: {summary: Actors keep being lost. See node.log.}
  - alert: GenesisModelFailing
    expr: rate(genesis_model_faults_total[10m]) > rate(genesis_model_seconds_count[10m])
    for: 5m
    labels: {severity: warning}
    annotations: {summary: More model calls fail than succeed.}
  - alert: GenesisRecallSlow
    expr: histogram_quantile(0.95, rate(genesis_recall_seconds_bucket[10m])) > 1
    for: 10m
    labels: {severity: warning}
    annotations: {summary: One search of memory in twenty takes over a second. Add shards.}
  - alert: GenesisDiskLow
    expr: genesis_disk_free_bytes < 2e9
    for: 5m
    labels: {severity: warning}
    annotations: {summary: The home's disk has under 2 GB free.}
