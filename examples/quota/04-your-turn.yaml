# This needs the whole cohort, so it waits until no other Workload holds a GPU.
# With a count of 9 it could never fit, and its status would say so.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: sweep
  namespace: vision
spec:
  queueName: gpus
  podSets:
    - name: workers
      count: 8
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: worker
              image: example.com/sweep
              resources:
                requests:
                  nvidia.com/gpu: 1
