import { describe, expect, test } from "vitest";
import { sync } from "#engines/sync/index.ts";
import { SECRETS } from "#engines/sync/names.ts";
import { confinedReads } from "#runtime/tasks/foreign-reads.ts";
import { bundleOf } from "#test/support/sync/namespaces.ts";
import { refusal, served, World } from "./world.ts";

const VAULT = "{{ vault('db', 'password') }}";
const head = (kind) => `apiVersion: v1\nkind: ${kind}\nmetadata: {name: a}\n`;
const SECRET = `${head("Secret")}stringData:\n`;
const CONFIG = `${head("ConfigMap")}data:\n`;

function templated(text, fields = {}) {
  const entries = [{ provider: "resource-template", path: "/a.j2", ...fields }];
  return [{ shop: { entries } }, { documents: { "resources/a.j2": text } }];
}

describe("once a template stops calling vault()", () => {
  const MARK = "tender.dev/from-secret-store";
  const reconcile = (world, value, dryRun = false) => {
    const [tree, extras] = templated(`${CONFIG}  url: ${value}\n`);
    return world.reconcile(tree, { ...extras, dryRun });
  };
  const changesTo = async (world, value) => (await reconcile(world, value, true)).findings.at(-1).changes;

  test.each([
    ["Tender applied", () => {}],
    ["was adopted", (world) => world.edit("ConfigMap/shop/a", { metadata: { annotations: { [MARK]: null } } })],
  ])("the old values of an object that %s stay hidden", async (_name, meddle) => {
    const world = new World();
    world.secrets = { db: { password: "hunter2" } };
    await reconcile(world, VAULT);
    meddle(world);
    await reconcile(world, VAULT);
    const hidden = [{ path: "data.url", before: "(hidden)", after: '"open"' }];
    expect(await changesTo(world, "open")).toEqual(hidden);
    world.intercept = (request) => (request.startsWith("try") ? refusal(403) : undefined);
    expect(await changesTo(world, "open")).toEqual(hidden);

    expect((await reconcile(world, "open")).findings.at(-1).changes).toEqual(hidden);
    expect(await changesTo(world, "wide")).toEqual([{ path: "data.url", before: '"open"', after: '"wide"' }]);
  });
});

describe("a push", () => {
  const review = async (text, fields) => {
    const tree = bundleOf(...templated(text, fields));
    return { ...(await sync.reviewBundle({ tree, options: {} })), stored: JSON.stringify(tree) };
  };
  const route = (key) => `${head("Route")}spec: {host: "${VAULT}", tls: {key: "${key}"}}`;
  const wrapped = { kind: "Secret", metadata: { name: "b" }, stringData: { pin: "hunter2" } };
  const tlsSecret = { provider: "route", vault_tls_secret_path: "tls", vault_tls_secret_version: 1 };

  test.each([
    ["a Secret", `${SECRET}  pin: hunter2`],
    ["a Secret's data", `${head("Secret")}data: {pin: aHVudGVyMg==}`],
    ["a Secret, beside vault()", `${SECRET}  a: ${VAULT}\n  pin: hunter2`],
    [
      "a variable that a Secret takes",
      `${SECRET}  a: ${VAULT}\n  b: {{ pin | upper }}`,
      { variables: { pin: "hunter2" } },
    ],
    ["a branch that is not taken", `${SECRET}{% if false %}\n  pin: hunter2\n{% else %}\n  pin: ${VAULT}\n{% endif %}`],
    ["a template that parses its secret", `${SECRET}  a: {{ (vault('a', 'b') | json_to_dict).c }}\n  pin: hunter2`],
    [
      "a variable of a template that parses its secret",
      `${SECRET}  a: {{ (vault('a', 'b') | json_to_dict).c }}\n  pin: "{{ pin | trim }}"`,
      { variables: { pin: "hunter2" } },
    ],
    [
      "a variable in a branch that is not taken",
      `${SECRET}  pin: {% if true %}${VAULT}{% else %}{{ pin }}{% endif %}`,
      { variables: { pin: "hunter2" } },
    ],
    ["a branch within a line", `${SECRET}  pin: {% if true %}${VAULT}{% else %}hunter2{% endif %}`],
    ["a comment", `${SECRET}  # password: hunter2\n  password: ${VAULT}`],
    ["a URL in a Secret", `${SECRET}  url: postgres://app:hunter2@${VAULT}/shop`],
    [
      "an encoded file",
      `${head("Secret")}data:\n  a: {% b64encode %}\nuser=${VAULT}\npassword=hunter2\n{% endb64encode %}`,
    ],
    ["a ConfigMap, beside vault()", `${CONFIG}  a: "${VAULT}"\n  password: hunter2`],
    ["a variable called password", `${CONFIG}  a: "${VAULT}{{ password }}"`, { variables: { password: "hunter2" } }],
    ["a Route", `${head("Route")}spec: {tls: {key: hunter2}}`],
    ["a Route, beside vault()", route("hunter2")],
    ["a Route whose key the store replaces", `${head("Route")}spec: {tls: {key: hunter2}}`, tlsSecret],
    ["a Secret inside another object", `${head("Template")}objects: [${JSON.stringify(wrapped)}]`],
    [
      "a last-applied annotation",
      `kind: Secret\nmetadata: {name: a, annotations: {a.io/last-applied-configuration: '${JSON.stringify(wrapped)}' }}`,
    ],
    ["a private key", `${CONFIG}  a: |\n    -----BEGIN EC PRIVATE KEY-----\n    hunter2hunter2hunter2`],
  ])("refuses literal secret data in %s", async (_name, text, fields = {}) => {
    const { problems } = await review(text, fields);
    expect(problems).toEqual([expect.stringMatching(/in resources\/a\.j2, which a bundle may not hold.*secret store/)]);
    expect(problems.join()).not.toContain("hunter2");
  });

  test.each([
    ["a Secret with no data", `${head("Secret")}data: {}`],
    ["a Secret from the store", `${SECRET}  a: ${VAULT}\n  b: ""\n  c: {{ vault('a', 'b') | int }}`],
    ["a URL around a secret", `${SECRET}  url: postgres://app:${VAULT}@db/shop`],
    ["a file around a secret", `${SECRET}  file: |\n    user: app\n    password: ${VAULT}\n    token_url: https://a`],
    [
      "an encoded file",
      `${head("Secret")}data:\n  a: {% b64encode %}\n  user: app\n  pin: ${VAULT}\n  {% endb64encode %}`,
    ],
    ["a loop over keys", `${SECRET}{% for key in ['a', 'b'] %}\n  {{ key }}: {{ vault('db', key) }}\n{% endfor %}`],
    [
      "a variable that is set from the store",
      `{% set pin = vault('db', pin) %}\n${SECRET}  a: {{ pin }}`,
      { variables: { pin: "key" } },
    ],
    ["extra-curly delimiters", `${SECRET}  a: {${VAULT}}`, { type: "extracurlyjinja2" }],
    ["a ConfigMap with settings beside vault()", `${CONFIG}  a: "${VAULT}"\n  mode: fast`],
    ["a Route with its key from the store", route(VAULT)],
  ])("takes %s", async (_name, text, fields = {}) => {
    expect((await review(text, fields)).problems).toEqual([]);
  });

  test("leaves out the variables that a template does not use", async () => {
    const text = `${SECRET}  a: {{ vault(path, resource.namespace.name) }}`;
    const { problems, stored } = await review(text, {
      variables: { path: "{{ team }}", team: "blue", pin: "hunter2" },
    });
    expect([problems, stored.includes("blue"), stored.includes("hunter2")]).toEqual([[], true, false]);
  });
});

describe("on another cluster, a scope", () => {
  const openshiftServiceAccountTokens = [{ namespace: { $ref: "/namespaces/issuer.yml" }, serviceAccountName: "bot" }];
  const namespaces = {
    issuer: { cluster: "other" },
    private: { cluster: "other" },
    shop: { openshiftServiceAccountTokens },
  };
  const content = { tree: bundleOf(namespaces, { clusters: { other: {}, third: {} } }), options: {} };
  const confine = (from, to) => confinedReads({ id: `sync/${from}`, engine: sync, cluster: from }, [{ content }], to);

  test("reaches nothing where its tree copies no token from there", () => {
    expect([confine("hub", "third"), confine("other", "hub"), confine("third", "other")]).toEqual(
      Array(3).fill(undefined),
    );
  });

  test("reads only the Secrets of the namespace that its tree names", async () => {
    const world = new World();
    const io = confine("hub", "other")(world.io());
    const write = { verb: "create", resource: SECRETS, target: { namespace: "issuer", name: "a" }, body: {} };
    await Promise.all([
      io.list(SECRETS, { namespace: "issuer" }),
      io.get(SECRETS, { namespace: "issuer", name: "token" }),
      io.list(SECRETS),
      io.list(SECRETS, { namespace: "private" }),
      io.get(SECRETS, { namespace: "private", name: "token" }),
      io.list(served("v1", "ConfigMap"), { namespace: "issuer" }),
      io.dryRun(write),
      io.write(write),
    ]);
    expect(world.requests).toEqual(["list Secret", "get Secret/issuer/token"]);
  });
});
