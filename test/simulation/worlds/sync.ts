import { gzipSync } from "node:zlib";
import { pushBundle } from "#api/routes/bundles.ts";
import { sync } from "#engines/sync/index.ts";
// The engine loads this on first use, which takes real time, and none passes during a run.
import "#engines/sync/providers/literals.ts";
import { allScopes } from "#runtime/scopes.ts";
import { bundleOf } from "#test/support/sync/namespaces.ts";
import { STORED_SECRET } from "../checks/secrecy.ts";
import { nameOf } from "../cluster.ts";
import { Declared } from "./declared.ts";
import { BYSTANDER, MANIFEST_KINDS, managedIn, manifest, someManifests, tamper, unfulfilled } from "./manifests.ts";

const NAMESPACE = "blog";
const BROKEN = "broken";
const RETRY_MS = 2000;
/** Enough objects that deleting them all looks like an accident. Only some trees have them. */
const BULK = Array.from({ length: 11 }, (_, index) =>
  manifest("ConfigMap", { namespace: NAMESPACE, name: `bulk-${index}` }, 1),
);

const manifestsOf = ({ manifests, bulk }) => [...manifests, ...bulk];
const isSecret = ({ kind }) => kind === "Secret";
const secretEntry = (path, version) => ({ provider: "vault-secret", path, version });

/** A pipeline that pushes one tree after another, while the tree's objects drift in the cluster. */
export class SyncWorld {
  static engine = sync;
  #sim;
  #cluster;
  #deployment;
  #declared;
  /** What the pipeline wants, and what it last pushed of that. */
  #tree;
  #pushed;
  #isPushing = false;

  constructor(sim, { cluster }) {
    this.#sim = sim;
    this.#cluster = cluster;
    this.#declared = new Declared(sim);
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
    this.#tree = { bulk: this.#sim.random.chance(0.25) ? BULK : [] };
    this.#edit();
  }

  /** A bundle is lost with the table, and its pipeline has to push it again. */
  tableEmptied() {
    this.#change({});
  }

  act() {
    const { random } = this.#sim;
    if (this.#tree.bulk.length > 0 && this.#hasBulk() && random.chance(0.5)) this.#change({ manifests: [], bulk: [] });
    else if (this.isHeld() && random.chance(0.2)) this.confirm();
    else if (random.chance(0.6)) this.#edit();
    else tamper(random, this.#cluster, NAMESPACE, "site");
  }

  isHeld() {
    return this.#tree.bulk.length === 0 && this.#tree.allowedAt === undefined && this.#hasBulk();
  }

  confirm() {
    this.#change({ allowedAt: this.#sim.now });
  }

  inspect(change) {
    const object = change.before ?? change.after;
    this.#sim.check("4 what is not Tender's is left alone", object.metadata.name !== BYSTANDER, () => nameOf(object));
    this.#declared.inspect(change);
    if (change.after || !object.metadata.name.startsWith("bulk-")) return;
    const wasWhole = BULK.every(
      (one) => nameOf(one) === nameOf(object) || this.#cluster.etcd.get(one.kind, one.metadata),
    );
    const isAllowed = this.#tree.allowedAt !== undefined || !wasWhole;
    this.#sim.check("4 a deletion that looks like an accident is held", isAllowed, () => nameOf(object), change.excuse);
  }

  unmet(notes) {
    if (this.#pushed !== this.#tree) return ["the tree is not pushed"];
    const fromStore = (one) => ({ ...one, data: { value: btoa(`${STORED_SECRET}${this.#tree.secretVersion}`) } });
    const wanted = manifestsOf(this.#tree).map((one) => (isSecret(one) ? fromStore(one) : one));
    const unmet = unfulfilled(this.#cluster, wanted);
    if (this.isHeld()) return notes.includes("--allow-deletions") ? unmet : ["no note says that deletions are held"];
    return [...unmet, ...this.#declared.leftOvers(managedIn(this.#cluster, NAMESPACE))];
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

  #hasBulk() {
    return BULK.every(({ kind, metadata }) => this.#cluster.etcd.get(kind, metadata));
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
      const names = manifestsOf(tree).map(nameOf);
      this.#declared.set(names, false);
      this.#sim.trace?.("pipeline", `pushes ${JSON.stringify(tree)}`);
      if (await this.#deployment.callApi((ports) => this.#push(tree, ports))) {
        this.#pushed = tree;
        this.#declared.set(names);
      } else {
        await new Promise((resolve) => this.#sim.after(RETRY_MS, resolve));
      }
    }
    this.#isPushing = false;
  }

  async #push(wanted, ports) {
    const { secretVersion, isSpoiled, allowedAt } = wanted;
    const manifests = manifestsOf(wanted);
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
    const options = { caller: cluster, allCallers: [cluster, "rival"], allowDeletions: allowedAt !== undefined };
    const bundle = gzipSync(JSON.stringify({ tree, options, allowedAt })).toString("base64");
    const scopes = async () => (await allScopes(ports)).filter(({ engine }) => engine.name === sync.name);
    await pushBundle.handle({ engine: sync.name, bundle }, { ports, reader: { scopes } });
  }
}
