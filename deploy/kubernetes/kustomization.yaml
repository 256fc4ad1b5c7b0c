resources:
  - servers.yaml
  - trackers.yaml
images:
  - name: jobtracker
    newName: registry.example.com/jobtracker # Where you pushed the image.
    newTag: latest
