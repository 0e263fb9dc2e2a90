export const object = (apiVersion, kind, name, { metadata = {}, ...fields } = {}) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...fields,
});

export const configMap = (fields = {}) => object("v1", "ConfigMap", "app", fields);

export const OURS = {
  apiVersion: "placement.kubernetes-fleet.io/v1beta1",
  kind: "AppliedWork",
  name: "shop",
  uid: "u",
  blockOwnerDeletion: true,
};
