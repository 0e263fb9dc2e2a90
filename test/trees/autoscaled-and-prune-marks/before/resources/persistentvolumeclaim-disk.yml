apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: disk
spec:
  accessModes:
    - ReadWriteOnce
  volumeName: ""
  resources:
    requests:
      storage: 1Gi
