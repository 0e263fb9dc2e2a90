import { gzipSync } from "node:zlib";
import { pushBundle } from "#api/routes/bundles.ts";
import { sync } from "#engines/sync/index.ts";
import { allScopes } from "#runtime/scopes.ts";
import { bundleOf } from "#test/support/sync/namespaces.ts";
import { STORED_SECRET } from "../checks/secrecy.ts";
import { nameOf } from "../cluster.ts";
import { BYSTANDER, MANIFEST_KINDS, managedIn, manifest, someManifests, tamper, unfulfilled } from "./manifests.ts";
import { Wishes } from "./wishes.ts";

const NAMESPACE = "blog";
const BROKEN = "broken";
const RETRY_MS = 2000;

const isSecret = ({ kind }) => kind === "Secret";
const secretEntry = (path, version) => ({ provider: "vault-secret", path, version });

/** A pipeline that pushes one tree after another, while the tree's objects drift in the cluster. */
export class SyncWorld {
  static engine = sync;
  #sim;
  #cluster;
  #deployment;
  #wishes;
  /** What the pipeline wants, and what it last pushed of that. */
  #tree;
  #pushed;
  #isPushing = false;

  constructor(sim, { cluster }) {
    this.#sim = sim;
    this.#cluster = cluster;
    this.#wishes = new Wishes(sim);
    const held = {
      integration: "openshift_resources",
      integration_version: "1.9.3",
      sha256sum: "0",
      caller_name: "rival",
    };
    const annotations = Object.fromEntries(Object.entries(held).map(([key, value]) => [`qontract.${key}`, value]));
    for (const kind of MANIFEST_KINDS) {
      const object = manifest(kind, { namespace: NAMESPACE, name: BYSTANDER }, 0);
      cluster.create(sim.random.chance(0.5) ? object : { ...object, metadata: { ...object.metadata, annotations } });
    }
  }

  start(deployment) {
    this.#deployment = deployment;
    this.#edit();
  }

  /** A bundle is lost with the table, and its pipeline has to push it again. */
  tableEmptied() {
    this.#change({});
  }

  act() {
    if (this.#sim.random.chance(0.6)) this.#edit();
    else tamper(this.#sim.random, this.#cluster, NAMESPACE);
  }

  inspect(change) {
    const object = change.before ?? change.after;
    this.#sim.check("4 what is not Tender's is left alone", object.metadata.name !== BYSTANDER, () => nameOf(object));
    this.#wishes.inspect(change);
  }

  unmet() {
    if (this.#pushed !== this.#tree) return ["the tree is not pushed"];
    const fromStore = (one) => ({ ...one, data: { value: btoa(`${STORED_SECRET}${this.#tree.secretVersion}`) } });
    const wanted = this.#tree.manifests.map((one) => (isSecret(one) ? fromStore(one) : one));
    return [...unfulfilled(this.#cluster, wanted), ...this.#wishes.leftOvers(managedIn(this.#cluster, NAMESPACE))];
  }

  /** Another namespace names a secret that the store does not have. */
  spoil() {
    this.#change({ isSpoiled: true });
  }

  spoiled() {
    return this.#tree.isSpoiled ? [BROKEN] : [];
  }

  mend() {
    if (this.#tree.isSpoiled) this.#change({ isSpoiled: false });
  }

  #edit() {
    const { random } = this.#sim;
    const manifests = someManifests(random, { namespace: NAMESPACE, name: "site" });
    this.#change({ manifests, secretVersion: random.int(1, 3) });
  }

  #change(fields) {
    this.#tree = { ...this.#tree, ...fields };
    if (!this.#isPushing) void this.#pushUntilDone();
  }

  /** One push at a time, repeated until it is acknowledged. */
  async #pushUntilDone() {
    this.#isPushing = true;
    while (this.#pushed !== this.#tree) {
      const tree = this.#tree;
      const names = tree.manifests.map(nameOf);
      this.#wishes.set(names, false);
      this.#sim.trace?.("pipeline", `pushes ${JSON.stringify(tree)}`);
      if (await this.#deployment.callApi((ports) => this.#push(tree, ports))) {
        this.#pushed = tree;
        this.#wishes.set(names);
      } else {
        await new Promise((resolve) => this.#sim.after(RETRY_MS, resolve));
      }
    }
    this.#isPushing = false;
  }

  async #push({ manifests, secretVersion, isSpoiled }, ports) {
    const cluster = this.#cluster.name;
    const common = { cluster, managedResourceTypes: MANIFEST_KINDS };
    const entries = manifests
      .filter(isSecret)
      .map(({ metadata }) => secretEntry(`app/${metadata.name}`, secretVersion));
    const namespaces = {
      [NAMESPACE]: { ...common, objects: manifests.filter((one) => !isSecret(one)), entries },
      ...(isSpoiled && { [BROKEN]: { ...common, entries: [secretEntry("missing/key", 1)] } }),
    };
    const tree = bundleOf(namespaces, { clusters: { [cluster]: {} } });
    const options = { caller: cluster, allCallers: [cluster, "rival"] };
    const bundle = gzipSync(JSON.stringify({ tree, options })).toString("base64");
    const scopes = async () => (await allScopes(ports)).filter(({ engine }) => engine.name === sync.name);
    await pushBundle.handle({ engine: sync.name, bundle }, { ports, reader: { scopes } });
  }
}
