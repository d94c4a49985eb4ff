# Every LMDB store is here, and every actor that owns one runs in the head's pod. LMDB needs a block device, not NFS.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: genesis-home
spec:
  accessModes: [ReadWriteOncePod]
  resources:
    requests: {storage: 100Gi}
