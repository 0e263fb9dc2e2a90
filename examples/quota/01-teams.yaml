# Two teams with four GPUs each. Their ClusterQueues name the same cohort,
# so either may borrow what the other leaves idle, until the other wants it back.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: a100
---
apiVersion: v1
kind: Namespace
metadata:
  name: vision
---
# A ClusterQueue holds a team's quota, and says which namespaces may use it.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: vision
spec:
  cohortName: research
  preemption:
    reclaimWithinCohort: Any
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: vision
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: a100
          resources:
            - name: nvidia.com/gpu
              nominalQuota: 4
---
# Jobs name a LocalQueue in their own namespace, which leads to the ClusterQueue.
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: gpus
  namespace: vision
spec:
  clusterQueue: vision
---
apiVersion: v1
kind: Namespace
metadata:
  name: speech
---
# The second team is set up like the first.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: speech
spec:
  cohortName: research
  preemption:
    reclaimWithinCohort: Any
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: speech
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: a100
          resources:
            - name: nvidia.com/gpu
              nominalQuota: 4
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: gpus
  namespace: speech
spec:
  clusterQueue: speech
