# What every camera has. A folder under cameras/ gives it a name, its settings and its input.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, state.yaml]
configurations: [host-name.yaml]
labels:
  - pairs:
      app.kubernetes.io/name: warpline
    includeSelectors: true
