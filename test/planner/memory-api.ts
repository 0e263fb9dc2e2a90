import { CURRENT_CRDS } from "#infra/local/sandbox/crds/index.ts";
import { ApiServer } from "#test/simulation/stand-ins/api-server.ts";

/** An API server in memory that also publishes its schemas. */
export function memoryApi() {
  const server = new ApiServer(Date.now);
  async function send(request) {
    const [, group] = /^\/openapi\/v3\/apis\/([^/]+)/.exec(request.path) ?? [];
    return group ? ok({ components: { schemas: schemasOf(group) } }) : structuredClone(server.handle(request));
  }
  return { server, send };
}

/** Kubernetes takes a dry run for a write. */
export function readOnly(api, mayRead = (_path) => true) {
  const forbidden = { status: 403, body: { message: "forbidden" } };
  return {
    send: async (request) => (request.method === "GET" && mayRead(request.path) ? api.send(request) : forbidden),
  };
}

const ok = (body) => ({ status: 200, body });

function schemasOf(group) {
  const schemas = CURRENT_CRDS.filter(({ spec }) => spec.group === group).map(({ spec: { names, versions } }) => {
    const { properties, ...schema } = versions.at(-1).schema.openAPIV3Schema;
    const kinds = { "x-kubernetes-group-version-kind": [{ kind: names.kind }] };
    return [names.kind, { ...schema, ...kinds, properties: { apiVersion: {}, kind: {}, metadata: {}, ...properties } }];
  });
  return Object.fromEntries(schemas);
}
