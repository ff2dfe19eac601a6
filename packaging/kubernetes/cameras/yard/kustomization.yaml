apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
namePrefix: yard-
labels:
  - pairs:
      app.kubernetes.io/instance: yard
    includeSelectors: true
configMapGenerator:
  - name: settings
    files: [warpline.toml]
secretGenerator:
  - name: camera
    files: [input]
