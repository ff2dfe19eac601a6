# Settings for NVIDIA's device plugin, which let several pods share each GPU. Apply them in the plugin's namespace.
# `replicas` is the number of cameras on each GPU.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpu-sharing
data:
  time-slicing: |
    version: v1
    sharing:
      timeSlicing:
        failRequestsGreaterThanOne: true
        resources:
          - name: nvidia.com/gpu
            replicas: 8
  mps: |
    version: v1
    sharing:
      mps:
        resources:
          - name: nvidia.com/gpu
            replicas: 8
