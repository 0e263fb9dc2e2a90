// Prints how an API server merges each field of its built-in kinds, from its OpenAPI documents:
//   node scripts/merge-keys.mjs KUBECONFIG > shared/kube/merge-keys.json && npm run format
import { execFileSync } from "node:child_process";

const [kubeconfig] = process.argv.slice(2);
if (!kubeconfig) throw new Error("Name the kubeconfig of a cluster with no CRDs.");

/** Their servers take no strategic merge patch from KubeFleet's agent, which knows only client-go's kinds. */
const OTHER_SERVERS = /^apis\/(apiextensions|apiregistration)\./;

function get(path) {
  const args = ["--kubeconfig", kubeconfig, "get", "--raw", path];
  return JSON.parse(execFileSync(process.env.KUBECTL ?? "kubectl", args, { maxBuffer: 2 ** 26 }));
}

const groups = Object.keys(get("/openapi/v3").paths).filter((path) => /^(api|apis\/[^/]+)\/v\w+$/.test(path));
const documents = groups.filter((path) => !OTHER_SERVERS.test(path)).map((path) => get(`/openapi/v3/${path}`));
const schemas = Object.assign({}, ...documents.map(({ components }) => components.schemas));

const shortName = (name) => name.split(".").slice(-3).join(".");
const sorted = (entries) => Object.fromEntries(entries.toSorted(([a], [b]) => (a < b ? -1 : 1)));

function referenceOf(schema) {
  const inner = schema.items ?? schema.allOf?.[0];
  return inner ? referenceOf(inner) : schema.$ref?.split("/").at(-1);
}

/** By type, the fields that have a strategy or lead to one. A status is never applied. */
const rules = new Map();
function hasRules(name) {
  if (name && !rules.has(name)) {
    rules.set(name, []);
    const fields = Object.entries(schemas[name].properties ?? {}).filter(([field]) => field !== "status");
    rules.set(name, fields.flatMap(ruleOf));
  }
  return rules.get(name)?.length > 0;
}

function ruleOf([field, schema]) {
  const type = hasRules(referenceOf(schema)) ? shortName(referenceOf(schema)) : undefined;
  const { "x-kubernetes-patch-strategy": strategy, "x-kubernetes-patch-merge-key": key } = schema;
  return type || strategy ? [[field, { type, strategy, key }]] : [];
}

const kinds = Object.entries(schemas).flatMap(([name, schema]) => {
  const [root] = schema["x-kubernetes-group-version-kind"] ?? [];
  const isObject = referenceOf(schema.properties?.metadata ?? {})?.endsWith(".ObjectMeta");
  if (!root || !isObject || !hasRules(name)) return [];
  return [[`${root.group ? `${root.group}/` : ""}${root.version} ${root.kind}`, shortName(name)]];
});
const types = [...rules].flatMap(([name, fields]) => (fields.length > 0 ? [[shortName(name), sorted(fields)]] : []));

console.log(JSON.stringify({ kubernetes: get("/version").gitVersion, kinds: sorted(kinds), types: sorted(types) }));
