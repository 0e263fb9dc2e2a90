# Four GPUs are within speech's quota, but two of them are on loan.
# The Job of 02-borrow.yaml is preempted, and starts again when this one is done.
apiVersion: batch/v1
kind: Job
metadata:
  name: transcribe
  namespace: speech
  labels:
    kueue.x-k8s.io/queue-name: gpus
  annotations:
    # The sandbox runs no containers. This is how long it lets the Job take.
    sandbox.tender.dev/run-seconds: "2"
spec:
  parallelism: 4
  completions: 4
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: worker
          image: example.com/transcribe
          resources:
            limits:
              nvidia.com/gpu: 1
