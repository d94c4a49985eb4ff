# A head, CPU workers and a GPU group on EC2. Ray starts and stops the workers as the queue asks.
# Put in the images' ids and your network's range, and then, from the repository's root:
#   pip install boto3 && ray up deploy/aws.yaml
cluster_name: genesis
max_workers: 20
idle_timeout_minutes: 10

provider:
  type: aws
  region: eu-west-1
  # `ray down` then stops the head, and keeps its disk with all that Genesis has stored.
  cache_stopped_nodes: true
  security_group:
    GroupName: genesis
    IpPermissions:
      - {IpProtocol: tcp, FromPort: 7443, ToPort: 7443, IpRanges: [{CidrIp: 192.0.2.0/24}]}
      # For peers, once you run: genesis peer invite --listen 0.0.0.0:7444 --advertise HEAD:7444
      - {IpProtocol: tcp, FromPort: 7444, ToPort: 7444, IpRanges: [{CidrIp: 192.0.2.0/24}]}

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # With no CPUs of its own, the head keeps its cores for the planner, the stores and memory.
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.2xlarge
      ImageId: ami-REPLACE # Ubuntu 24.04
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3, DeleteOnTermination: false}}
  cpu:
    min_workers: 0
    max_workers: 16
    resources: {}
    # To let these machines run hidden tests, add: labels: {genesis/hidden-tests: "true"}
    node_config:
      InstanceType: m7i.xlarge
      ImageId: ami-REPLACE # Ubuntu 24.04
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 100, VolumeType: gp3}}
  gpu:
    min_workers: 0
    max_workers: 4
    # No CPUs, so that sandboxes never keep a GPU machine running.
    resources: {CPU: 0, GPU: 1}
    node_config:
      InstanceType: g6e.xlarge
      ImageId: ami-REPLACE # Ubuntu 24.04, with NVIDIA's driver
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3}}

file_mounts:
  ~/genesis: .
rsync_exclude: [.git]
rsync_filter: [.gitignore]

setup_commands:
  # An upgrade must not change the code under a running node.
  - "! test -x ~/genesis-env/bin/genesis || ~/genesis-env/bin/genesis down"
  - bash ~/genesis/deploy/install.sh boto3
  # First, since Ubuntu's .bashrc stops early in a shell that is not interactive.
  - touch ~/.bashrc && (grep -q environment.sh ~/.bashrc || { echo '. ~/genesis/deploy/environment.sh' | cat - ~/.bashrc > ~/.bashrc.new && mv ~/.bashrc.new ~/.bashrc; })

head_setup_commands:
  - genesis models pull embedded:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 || true

head_start_ray_commands:
  - genesis down
  - ray stop
  - ray start --head --port=6379 --num-cpus=0 --include-dashboard=false --autoscaling-config=~/ray_bootstrap_config.yaml
  - GENESIS_GPUS_ON_DEMAND=true GENESIS_METRICS_LISTEN=0.0.0.0:9464 genesis up --address auto --listen 0.0.0.0:7443

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
