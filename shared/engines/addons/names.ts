export const GROUP = "addon.open-cluster-management.io";
export const CLUSTER_GROUP = "cluster.open-cluster-management.io";

export const PLACEMENT_LABEL = `${CLUSTER_GROUP}/placement` as const;
export const GROUP_INDEX_LABEL = `${CLUSTER_GROUP}/decision-group-index` as const;
export const GROUP_NAME_LABEL = `${CLUSTER_GROUP}/decision-group-name` as const;
export const ADD_ON_LABEL = "open-cluster-management.io/addon-name";
export const ADD_ON_NAMESPACE_LABEL = "open-cluster-management.io/addon-namespace";

export const LIFECYCLE_ANNOTATION = `${GROUP}/lifecycle` as const;
export const HOST_ANNOTATION = `${GROUP}/hosting-cluster-name` as const;
export const INSTALL_NAMESPACE_ANNOTATION = `${GROUP}/v1alpha1-install-namespace` as const;
export const SPEC_HASH_ANNOTATION = "open-cluster-management.io/config-spec-hash";

/** What an installation last took from its cluster, which tells those annotations from its own. */
export const COPIED_ANNOTATION = "tender.dev/copied-annotations";
/** The placement that an installation follows, where several select its cluster. */
export const FOLLOWS_ANNOTATION = "tender.dev/placement";
/** On an add-on, the number of clusters from which an operator allows a held uninstall. */
export const ALLOW_UNINSTALL_ANNOTATION = "tender.dev/allow-uninstall";

/** The name of a default config that only declares its kind. */
export const NO_DEFAULT = "__reserved_no_default__";
