import { generate } from "selfsigned";
import { describe, expect, test } from "vitest";
import { clusterFile, configMap, load, namespaceFile, provide, ref, resource } from "#test/support/sync/documents.ts";

const HEAD = "kind: ConfigMap\nmetadata: {name: a}\ndata:\n";
const template = (source: string, fields = {}, options = {}) =>
  provide({ provider: "resource-template", path: "/a.j2", ...fields }, { "resources/a.j2": source }, options);

describe("resource", () => {
  const file = (content, fields = {}) => provide(resource("/a.yml", fields), { "resources/a.yml": content });

  test("is the file without its $schema", async () => {
    const { manifest, fromSecret } = await file({ $schema: "/x.yml", ...configMap("a") });
    expect([manifest, fromSecret]).toEqual([configMap("a"), false]);
  });

  test("a role's name is free", async () => {
    expect(await file({ kind: "Role", metadata: { name: "system:A" } })).toMatchObject({ name: "system:A" });
  });

  test.each([
    ["a: [", /^\[prod\/shop\] Could not parse data\. Skipping resource: \/a\.yml: .* \(resources\/a\.yml:2\)$/],
    ["", /Skipping resource: \/a\.yml: it is empty/],
    ["- a", /it must be a map/],
    ["metadata: {name: a}", /needs a kind/],
    ["kind: A\nmetadata: {}", /needs a metadata\.name.*:2\)/],
    ["kind: Secret\nmetadata: {name: a}\nstringData:\n  pin=1", /stringData must be a map.*:3\)/],
    ["kind: A\nmetadata:\n  name: A_b", /RFC 1123 subdomain.*:3\)/],
    [
      "kind: A\nmetadata: {name: a}\nspec: {template: {spec: {containers: [{name: a.b}]}}}",
      /container 1: .*1123 label/,
    ],
    [`${HEAD}  good: '{}'\n  bad: '{'`, /invalid json in \/a\.yml under bad \(resources\/a\.yml:5\)/],
  ])("refuses %j", async (content, error) => {
    expect((await file(content, { validate_json: true })).error).toMatch(error);
  });
});

describe("resource-template", () => {
  test("sees its variables and its entry, and follows references round a cycle", async () => {
    const { manifest } = await provide(
      { provider: "resource-template", type: "extracurlyjinja2", path: "/a.j2", variables: { on: true } },
      {
        "data/prod.yml": clusterFile({ home: ref("/shop.yml") }),
        "resources/a.j2": `${HEAD}  a: '{{{ on }}} {{{ resource.path }}} {{{ resource.namespace.cluster.home.cluster.name }}}'`,
      },
    );
    expect(manifest.data).toEqual({ a: "True /a.j2 prod" });
  });

  test.each([
    [`${HEAD}  a: {{ nope }}`, "could not render template at path /a.j2: a name is undefined: nope (resources/a.j2:4)"],
    [`${HEAD}  a: {{ query('x') }}`, "/a.j2: the template function query is not supported"],
    [`${HEAD}  a: {% if %}`, "could not render template at path /a.j2: expected a value"],
    [`${HEAD}  a: {{ '*' }}b`, "at line 4 of what the template renders (resources/a.j2)"],
    ["{{ resource.namespace.update(name='x') }}", "cannot change a document"],
  ])("refuses %j", async (source, error) => {
    expect((await template(source)).error).toContain(error);
  });

  const secrets = { "apps/shop": { password: "hunter2", next: "other" }, "other@2": { pin: "a\nb" } };

  test("takes secrets at run time, through filters and conditions, and the bundle holds none", async () => {
    const source = `${HEAD}  a: {{ vault('apps/' ~ resource.namespace.name, 'password') | upper }}
  {% if vault('apps/shop', 'next') %}b: {{ vault(vault('apps/shop', 'next'), 'pin', 2) | tojson }}{% endif %}
  c: {{ resource.namespace.cluster.name }}-{{ size }}`;
    const { manifest, fromSecret, stored } = await template(source, { variables: { size: 2n ** 60n } }, { secrets });
    expect([manifest.data, fromSecret]).toEqual([{ a: "HUNTER2", b: "a\nb", c: `prod-${2n ** 60n}` }, true]);
    expect(stored).not.toMatch(/hunter2/i);
  });

  test.each([
    ["{{ vault('absent', 'a') }}", "secret not found: absent (resources/a.j2:1)"],
    ["{{ vault('apps/shop', 'absent') }}", "secret apps/shop has no key absent"],
    ["{{ nope }}", "a name is undefined: nope"],
    ["{% raise_error p %}", "it raised an error ("],
    ["{{ {}[p] }}", "a name is undefined ("],
    ["{{ vault(p, 'a') }}", "secret not found"],
    ["{{ vault('apps/shop', p) }}", "has no such key"],
    ["a: *{{ p }}", "not valid YAML"],
    ["{{ p }}: 2026-01-01", "an unquoted date"],
  ])("after a secret is read, %s fails without quoting it", async (source, cause) => {
    const { error } = await template(`{% set p = vault('apps/shop', 'password') %}${source}`, {}, { secrets });
    expect(error).toContain(cause);
    expect(error).not.toContain("hunter2");
  });

  test("reads a limited number of secrets", async () => {
    const many = Object.fromEntries(Array.from({ length: 101 }, (_, index) => [index, { a: "" }]));
    const { error } = await template("{% for i in range(101) %}{{ vault(i, 'a') }}{% endfor %}", {}, { secrets: many });
    expect(error).toContain("limit of 100 secrets");
  });
});

describe("vault-secret", () => {
  const secret = (values, fields = {}) =>
    provide(
      { provider: "vault-secret", path: "apps/db", version: 3, ...fields },
      {},
      { secrets: { "apps/db@3": values } },
    );

  test("encodes each value once", async () => {
    const { manifest, stored } = await secret({
      user: "é",
      cert_QB64: "YW\nJj\n",
      "external-resources/updated_at": "x",
    });
    const metadata = { name: "db", annotations: {} };
    expect(manifest).toEqual({
      apiVersion: "v1",
      kind: "Secret",
      type: "Opaque",
      metadata,
      data: { user: "w6k=", cert: "YWJj" },
    });
    expect(stored).not.toContain("w6k=");
  });

  test("takes a name, a type, labels and annotations, and omits empty data", async () => {
    const metadata = { name: "b", labels: { a: "b" }, annotations: { c: "d" } };
    expect((await secret({}, { ...metadata, type: "x" })).manifest).toEqual({
      apiVersion: "v1",
      kind: "Secret",
      type: "x",
      metadata,
    });
  });

  test.each([
    [undefined, {}, "secret not found: apps/db (version 3) (data/shop.yml:8)"],
    [{ "a b": "c" }, {}, "the key 'a b' of secret apps/db"],
    [{}, { name: "A" }, "the Secret A is not a valid object"],
  ])("refuses %j with %j", async (values, fields, error) => {
    expect((await secret(values, fields)).error).toContain(error);
  });
});

describe("route", async () => {
  const { cert } = await generate([{ name: "commonName", value: "*.example.com" }], { keyType: "ec" });
  const route = (host: string, certificate: string, version: number | null = 1) =>
    provide(
      { provider: "route", path: "/r.yml", vault_tls_secret_path: "tls", vault_tls_secret_version: version },
      {
        "resources/r.yml": {
          kind: "Route",
          metadata: { name: "r" },
          spec: { host, tls: { termination: "edge", key: "old" } },
        },
      },
      { secrets: { "tls@1": { certificate, key: "new", unrelated: "x" } } },
    );

  test("takes the TLS keys of its secret", async () => {
    expect((await route("a.example.com", cert)).manifest.spec.tls).toEqual({
      termination: "edge",
      key: "new",
      certificate: cert,
    });
  });

  test.each([
    ["another host", ["a.example.org", cert], "Route host does not match"],
    ["what is no certificate", ["a.example.com", "x"], "must be in PEM form"],
    ["a path with no version", ["a.example.com", cert, null], "give both"],
  ])("refuses %s", async (_name, given, error) => {
    expect((await route(...given)).error).toContain(error);
  });
});

test.each([
  [undefined, "a"],
  ["resource-template-jinja2", "{{ 'a' }}"],
  ["resource-template-extracurlyjinja2", "{{{ 'a' }}}"],
])("a prometheus-rule of type %s links its annotated rules to its file", async (type, name) => {
  const rule = `kind: PrometheusRule\nmetadata: {name: ${name} }\nspec: {groups: [{rules: [{annotations: {a: b}}, {record: c}]}]}`;
  const entry = { provider: "prometheus-rule", path: "/p.yml", type };
  const provided = await provide(entry, { "resources/p.yml": rule }, { repoUrl: "https://example.com/tree" });
  const html_url = "https://example.com/tree/blob/master/resources/p.yml";
  expect([provided.name, provided.manifest.spec.groups[0].rules]).toEqual([
    "a",
    [{ annotations: { a: "b", html_url } }, { record: "c" }],
  ]);
});

test("each provider belongs to its integration", () => {
  const providers = ["resource", "resource-template", "vault-secret", "route", "prometheus-rule"];
  const openshiftResources = providers.map((provider) => ({ provider, path: "/a" }));
  const { shop } = load({ "data/shop.yml": namespaceFile({ openshiftResources }), "resources/a": configMap("a") });
  expect(shop.entries.map(({ integration }) => integration)).toEqual([
    "openshift_resources",
    "openshift_resources",
    "openshift-vault-secrets",
    "openshift-routes",
    "openshift-prometheus-rules",
  ]);
});
