# Six GPUs are two more than vision's quota. Speech is idle, so vision borrows them.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: train
  namespace: vision
spec:
  queueName: gpus
  podSets:
    - name: workers
      count: 6
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: worker
              image: example.com/train
              resources:
                requests:
                  nvidia.com/gpu: 1
