# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - streamdet.yaml

images:
  - name: streamdet
    newName: registry.example.org/streamdet # where you pushed the image
    newTag: 0.1.0

# A change of the file gives the map a new name, which restarts the workers one by one.
configMapGenerator:
  - name: streamdet
    files:
      - streamdet.toml
