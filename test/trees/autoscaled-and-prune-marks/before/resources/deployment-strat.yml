apiVersion: apps/v1
kind: Deployment
metadata:
  name: strat
spec:
  selector:
    matchLabels:
      app: ledger
  template:
    metadata:
      labels:
        app: ledger
    spec:
      containers:
        - name: main
          image: registry.invalid/ledger:7
