# What Ray and Genesis need in every shell on a cluster's machines.
export PATH=~/genesis-env/bin:$PATH
export RAY_AUTH_MODE=token
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:1/
# Sandboxes have their own memory limits, and tests inherit an actor's priority.
export RAY_memory_monitor_refresh_ms=0 RAY_worker_niceness=0
export RAY_enable_worker_prestart=0 GRPC_ENABLE_FORK_SUPPORT=0
