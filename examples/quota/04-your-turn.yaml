# This needs the whole cohort, so it waits until no other Job holds a GPU.
# With 9 pods it could never fit, and its Workload would say so.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  namespace: vision
  labels:
    kueue.x-k8s.io/queue-name: gpus
  annotations:
    # The sandbox runs no containers. This is how long it lets the Job take.
    sandbox.tender.dev/run-seconds: "10"
spec:
  parallelism: 8
  completions: 8
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: worker
          image: example.com/sweep
          resources:
            limits:
              nvidia.com/gpu: 1
