# Machines that you can reach over SSH: Debian or Ubuntu, all with the same Python, 3.11 or newer.
# Put in their addresses and your user, and then, from the repository's root:
#   RAY_UP_enable_autoscaler_v2=0 ray up deploy/own-machines.yaml
# Open the head's port 7443 to clients, and 7444 to peers: genesis peer invite --listen 0.0.0.0:7444
cluster_name: genesis

provider:
  type: local
  head_ip: 192.0.2.10
  # Ray's local provider has one group of workers. Those with a GPU get vLLM, and Ray counts their GPUs.
  worker_ips:
    - 192.0.2.11 # CPU
    - 192.0.2.12 # CPU
    - 192.0.2.21 # GPU

auth:
  ssh_user: genesis
  ssh_private_key: ~/.ssh/id_ed25519

file_mounts:
  ~/genesis: .
rsync_exclude: [.git]
rsync_filter: [.gitignore]

setup_commands:
  # An upgrade must not change the code under a running node.
  - "! test -x ~/genesis-env/bin/genesis || ~/genesis-env/bin/genesis down"
  - bash ~/genesis/deploy/install.sh
  # First, since Debian's .bashrc stops early in a shell that is not interactive.
  - touch ~/.bashrc && (grep -q environment.sh ~/.bashrc || { echo '. ~/genesis/deploy/environment.sh' | cat - ~/.bashrc > ~/.bashrc.new && mv ~/.bashrc.new ~/.bashrc; })

head_setup_commands:
  - genesis models pull embedded:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 || true

head_start_ray_commands:
  - genesis down
  - ray stop
  # With no CPUs of its own, the head keeps its cores for the planner, the stores and memory.
  - ray start --head --port=6379 --num-cpus=0 --include-dashboard=false --autoscaling-config=~/ray_bootstrap_config.yaml
  - GENESIS_METRICS_LISTEN=0.0.0.0:9464 genesis up --address auto --listen 0.0.0.0:7443

worker_start_ray_commands:
  - ray stop
  # To let a machine run hidden tests, add: --labels genesis/hidden-tests=true
  - ray start --address=$RAY_HEAD_IP:6379
