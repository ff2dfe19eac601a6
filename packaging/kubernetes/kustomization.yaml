# A site, with one pod for each camera. docs/guide/containers.md says how to make the files that hold its secrets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: warpline

resources:
  - namespace.yaml
  - cameras/hall
  - cameras/yard

# Put in the registry to which you have pushed the image.
images:
  - name: warpline
    newName: registry.example.org/warpline
    newTag: latest

# A generated name changes with its content, so a new token restarts the pods.
secretGenerator:
  - name: tokens
    files: [token, watch-token]
