apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - {{printf "%q" .Base}}
images:
  - name: {{.Name}}
    newName: {{.Repository}}
    newTag: {{.Tag}}
patches:
  - target: {kind: Deployment, name: {{.Name}}}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: {{.Name}}
      spec:
        template:
          metadata:
            annotations:
              # The tag never changes, so this is what rolls out a new image.
              devcluster/image-id: {{.ImageID}}
          spec:
            nodeName: {{.Node}}
