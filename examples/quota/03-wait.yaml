# Four GPUs are within speech's quota, but two of them are on loan.
# This waits until the Workload of 02-borrow.yaml finishes or is deleted.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: transcribe
  namespace: speech
spec:
  queueName: gpus
  podSets:
    - name: workers
      count: 4
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: worker
              image: example.com/transcribe
              resources:
                requests:
                  nvidia.com/gpu: 1
