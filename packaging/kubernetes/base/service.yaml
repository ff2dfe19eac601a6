apiVersion: v1
kind: Service
metadata:
  name: warpline
spec:
  # While its camera is down a pod is not ready, but it still serves its page and a picture that names the cause.
  publishNotReadyAddresses: true
  ports:
    - name: http
      port: 8080
      targetPort: http
    # ONVIF tells recorders the pod's own RTSP port, so this one must be the same.
    - name: rtsp
      port: 8554
      targetPort: rtsp
