# Apply this to the hub. Its namespace says which member gets it.
apiVersion: v1
kind: Namespace
metadata:
  name: fleet-member-m1
---
# The manifests are listed backwards. Waves still create the Namespace first and the Service last.
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: Work
metadata:
  name: shop
  namespace: fleet-member-m1
spec:
  workload:
    manifests:
      - apiVersion: v1
        kind: Service
        metadata: { name: web, namespace: shop }
        spec:
          ports: [{ port: 80 }]
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: settings, namespace: shop }
        data: { checkout: enabled }
      - apiVersion: v1
        kind: Namespace
        metadata: { name: shop }
