import * as build from "#test/engines/quota/builders.ts";
import { nameOf } from "../../cluster.ts";

const UNLABELLED = build.job("any", { queue: null });

/**
 * Takes tenants' Jobs through the webhooks. Once those have been registered they must keep every such Job waiting, until
 * the scope is told to observe. Before that nothing could, so no tenant tries.
 */
export class Gate {
  #sim;
  #cluster;
  #isObserving = false;
  /** The cluster's count of restores when the webhooks were seen to be registered. A restore may take them away. */
  #closedAt;

  constructor(sim, cluster) {
    this.#sim = sim;
    this.#cluster = cluster;
  }

  get isRegistered() {
    const closed = this.#cluster.webhooks
      .matching("jobs", UNLABELLED)
      .some(({ failurePolicy }) => failurePolicy === "Fail");
    return closed && this.#cluster.get("ValidatingWebhookConfiguration", "tender-quota") !== undefined;
  }

  modeChanged(mode) {
    // A pause leaves the webhooks as they are, and a withdrawal may still be on its way.
    if (mode !== "paused") this.#isObserving = mode === "observe";
    if (this.#isObserving) this.#closedAt = undefined;
  }

  /** While anything runs, a registration may still be taken back. */
  look() {
    if (!this.#isObserving && this.#sim.busy === 0 && this.isRegistered) this.#closedAt = this.#cluster.etcd.restores;
  }

  create(job) {
    void this.#admit(job, undefined).then((admitted) => admitted && this.#cluster.create(admitted));
  }

  /** As with a resourceVersion, the edit fails if the Job changes meanwhile. */
  edit(job, spec) {
    void this.#admit({ ...job, spec: { ...job.spec, ...spec } }, job).then((admitted) => {
      if (admitted && this.#cluster.etcd.get("Job", job.metadata) === job)
        this.#cluster.patch(job, { spec: admitted.spec });
    });
  }

  /** `mode` is the one in which the invocation began. */
  checkRemoval(configuration, mode) {
    if (configuration.metadata.name !== "tender-quota") return;
    const excuse = mode !== "observe" && !this.isClosed && "a first registration that fails is taken back";
    this.#sim.check(
      "9 webhooks stay unless the scope observes",
      mode === "observe",
      () => nameOf(configuration),
      excuse,
    );
  }

  get isClosed() {
    return this.#closedAt === this.#cluster.etcd.restores;
  }

  async #admit(job, old) {
    const rule = "9 no queued Job gets past the webhooks";
    if (!this.isClosed) return this.#sim.skip(rule, "the webhooks were not yet registered, or the scope observed");
    const admitted = await this.#cluster.webhooks.admitJob(job, old);
    this.#sim.check(rule, !admitted || admitted.spec.suspend, () => nameOf(job));
    return admitted;
  }
}
