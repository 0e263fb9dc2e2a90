apiVersion: v1
kind: Service
metadata:
  name: nullann
  annotations: null
spec:
  ports:
    - port: 80
