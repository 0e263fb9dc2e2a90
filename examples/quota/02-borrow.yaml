# Six GPUs are two more than vision's quota. Speech is idle, so vision borrows them.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: vision
  labels:
    kueue.x-k8s.io/queue-name: gpus
  annotations:
    # The sandbox runs no containers. This is how long it lets the Job take.
    sandbox.tender.dev/run-seconds: "1200"
spec:
  parallelism: 6
  completions: 6
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: worker
          image: example.com/train
          resources:
            limits:
              nvidia.com/gpu: 1
