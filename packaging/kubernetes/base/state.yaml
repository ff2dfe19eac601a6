# This volume keeps aims, presets, privacy masks and compiled kernels.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
