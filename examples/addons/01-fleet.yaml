# Four clusters, and a Placement that puts the one labelled as a canary in a group of its own.
# On a real hub the clusters register themselves, and a ManagedClusterSetBinding gives them to the namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: fleet
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: everywhere
  namespace: fleet
spec:
  decisionStrategy:
    groupStrategy:
      decisionGroups:
        - groupName: canary
          groupClusterSelector:
            labelSelector:
              matchLabels:
                tier: canary
---
apiVersion: v1
kind: Namespace
metadata:
  name: staging
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: staging
  labels:
    tier: canary
spec:
  hubAcceptsClient: true
---
apiVersion: v1
kind: Namespace
metadata:
  name: prod-asia
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: prod-asia
  labels:
    tier: production
spec:
  hubAcceptsClient: true
---
apiVersion: v1
kind: Namespace
metadata:
  name: prod-europe
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: prod-europe
  labels:
    tier: production
spec:
  hubAcceptsClient: true
---
apiVersion: v1
kind: Namespace
metadata:
  name: prod-us
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: prod-us
  labels:
    tier: production
spec:
  hubAcceptsClient: true
