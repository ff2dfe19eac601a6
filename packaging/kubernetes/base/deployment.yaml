apiVersion: apps/v1
kind: Deployment
metadata:
  name: warpline
spec:
  replicas: 1
  # Two pods must not share a state file, and a full GPU has no share for a second one.
  strategy:
    type: Recreate
  template:
    spec:
      hostname: warpline
      # Remove this line if NVIDIA's runtime is the nodes' default, and the cluster has no such class.
      runtimeClassName: nvidia
      automountServiceAccountToken: false
      # A Service named warpline-NAME would add variables that warpline refuses as unknown settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: warpline
          image: warpline
          env:
            - name: TZ
              value: UTC
            # With `auto`, a pod that has lost its GPU would go on, slowly, on the CPU.
            - name: WARPLINE_BACKEND
              value: cuda
            - name: WARPLINE_CONFIG
              value: /etc/warpline/warpline.toml
            - name: WARPLINE_DISCOVERY
              value: "false"
            - name: WARPLINE_TOKEN_FILE
              value: /run/secrets/warpline/token
            - name: WARPLINE_WATCH_TOKEN_FILE
              value: /run/secrets/warpline/watch-token
            # The input holds the camera's password, so it is kept out of the settings.
            - name: WARPLINE_INPUT
              valueFrom:
                secretKeyRef:
                  name: camera
                  key: input
          ports:
            - name: http
              containerPort: 8080
            - name: rtsp
              containerPort: 8554
          # The port opens once the kernels are loaded. A driver that must compile them may take minutes, once.
          startupProbe:
            tcpSocket:
              port: http
            periodSeconds: 2
            failureThreshold: 300
          # /healthz fails while the camera is down, which a restart cannot mend. This probe fails only on a hang.
          livenessProbe:
            exec:
              command: [warpline, health, --alive]
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests:
              cpu: 250m
              memory: 512Mi
            limits:
              memory: 1Gi
              # With gpu-sharing.yaml, this is one share of a GPU.
              nvidia.com/gpu: 1
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: settings
              mountPath: /etc/warpline
              readOnly: true
            - name: tokens
              mountPath: /run/secrets/warpline
              readOnly: true
            - name: state
              mountPath: /var/lib/warpline
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: settings
          configMap:
            name: settings
        - name: tokens
          secret:
            secretName: tokens
            defaultMode: 0440
        - name: state
          persistentVolumeClaim:
            claimName: state
        - name: tmp
          emptyDir: {}
