apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
namePrefix: hall-
labels:
  - pairs:
      app.kubernetes.io/instance: hall
    includeSelectors: true
configMapGenerator:
  - name: settings
    files: [warpline.toml]
secretGenerator:
  - name: camera
    files: [input]
